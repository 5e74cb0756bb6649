//! The `opmeter` command.

mod calibrate;
mod cost;

use std::process::ExitCode;

use clap::Parser;

#[derive(Debug, Parser)]
#[command(name = "opmeter", version, about)]
enum Command {
    /// Estimate the FLOPs and bytes of an HLO module
    Cost(cost::Args),
    /// Measure this machine's peak arithmetic rate and bandwidths
    Calibrate(calibrate::Args),
}

/// Runs the command with the process's arguments.
pub fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Cost(args) => cost::run(&args),
        Command::Calibrate(args) => calibrate::run(&args),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("opmeter: {error}");
            ExitCode::from(2)
        },
        |()| ExitCode::SUCCESS,
    )
}
