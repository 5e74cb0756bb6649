pub mod begin;
pub mod cross_thread;
pub mod detour;
pub mod end;
pub mod fast;
pub mod fast_runs;
pub mod inferred;
pub mod status;
