//! Options of upstream's formatters, and formatters of the host's own.
