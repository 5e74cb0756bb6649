//! The `opmeter` command.

mod calibrate;
mod choices;
pub mod cost;
mod diff;
mod inputs;
mod live;
mod progress;
mod report;
mod roofline;
mod run;
mod terminal;
mod top;

use std::process::ExitCode;

use clap::Parser;

use diff::Gate;

const EXIT_REGRESSION: u8 = 1;
const EXIT_ERROR: u8 = 2;

#[derive(Debug, Parser)]
#[command(
    name = "opmeter",
    version,
    about = "Profile ML runtimes and compilers, and look at, merge and compare their profiles"
)]
enum Command {
    /// Profile a program as it is: LiteRT, llama.cpp, PyTorch, ONNX Runtime or OpenVINO
    #[command(after_help = run::EXAMPLES)]
    Run(run::Args),
    /// Show captures, live files or other tools' traces, merged, in any format
    #[command(after_help = report::EXAMPLES)]
    Report(Box<report::Args>),
    /// Say what got slower or faster between two sets of captures
    #[command(after_help = diff::EXAMPLES)]
    Diff(diff::Args),
    /// Watch a running host through its live file
    #[command(after_help = top::EXAMPLES)]
    Top(top::Args),
    /// Estimate the FLOPs and bytes of an HLO module
    #[command(after_help = cost::EXAMPLES)]
    Cost(cost::Args),
    /// Measure this machine's peak arithmetic rate and bandwidths
    #[command(after_help = calibrate::EXAMPLES)]
    Calibrate(calibrate::Args),
}

/// Runs the command with the process's arguments.
pub fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Run(args) => match run::run(&args) {
            Ok(status) => return ExitCode::from(status),
            Err(error) => Err(error),
        },
        Command::Report(args) => report::run(&args),
        Command::Diff(args) => match diff::run(&args) {
            Ok(Gate::Fails) => return ExitCode::from(EXIT_REGRESSION),
            outcome => outcome.map(drop),
        },
        Command::Top(args) => top::run(&args),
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
