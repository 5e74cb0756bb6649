//! The `opmeter` command.

mod calibrate;
mod choices;
mod cost;
mod inputs;
mod progress;
mod report;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

const EXIT_ERROR: u8 = 2;

#[derive(Debug, Parser)]
#[command(
    name = "opmeter",
    version,
    about = "Look at, merge and compare the profiles of ML runtimes and compilers"
)]
enum Command {
    /// Show captures or other tools' traces, merged, in any format
    #[command(after_help = report::EXAMPLES)]
    Report(Box<report::Args>),
    /// Estimate the FLOPs and bytes of an HLO module
    Cost(cost::Args),
    /// Measure this machine's peak arithmetic rate and bandwidths
    Calibrate(calibrate::Args),
}

/// Runs the command with the process's arguments.
pub fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Report(args) => report::run(&args),
        Command::Cost(args) => cost::run(&args),
        Command::Calibrate(args) => calibrate::run(&args),
    };
    match outcome {
        Err(error) if !terminal::is_closed_pipe(&error) => {
            terminal::say(&error.to_string());
            ExitCode::from(EXIT_ERROR)
        }
        _ => ExitCode::SUCCESS,
    }
}
