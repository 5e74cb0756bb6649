//! `opmeter calibrate`.

mod measure;

use std::fmt::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::thread;

use measure::Calibration;

use opmeter_model::Result;
use opmeter_sys::output;

pub const EXAMPLES: &str = "\
Examples:
  opmeter calibrate                              the peaks, and the options that pass them to a report
  opmeter calibrate --threads 4 -o peaks.json    for `opmeter report --peaks peaks.json`";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// How many threads the profiled program computes on [default: one for each processor]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,
    /// What to write [default: json with --output, or else text]
    #[arg(short, long, value_parser = ["text", "json"])]
    format: Option<String>,
    /// Write to this file, for `opmeter report --peaks`
    #[arg(long, short, value_name = "PATH")]
    output: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<()> {
    let path = args.output.clone().unwrap_or_else(|| "-".into());
    output::check_writable(&path)?;
    let processors = || thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let calibration = Calibration::measure(args.threads.map_or_else(processors, usize::from))?;
    let report = if args.format.as_ref().map_or(args.output.is_some(), |format| format == "json") {
        serde_json::to_string_pretty(&calibration).map_err(std::io::Error::from)? + "\n"
    } else {
        text(&calibration)
    };
    output::write(&path, report.as_bytes())
}

fn text(calibration: &Calibration) -> String {
    let Calibration { threads, instructions, flops_per_second, bytes_per_second, bandwidths, .. } =
        calibration;
    let mut text = format!("Peaks on {threads} thread{}\n\n", if *threads == 1 { "" } else { "s" });
    let _ = writeln!(text, "f32 multiply-add ({instructions}): {:.1} GFLOP/s\n", flops_per_second / 1e9);
    let _ = writeln!(text, "{:8}{:>14}{:>12}{:>18}", "level", "data (KiB)", "read GB/s", "read+write GB/s");
    for level in bandwidths {
        let (read, update) = (level.read_bytes_per_second / 1e9, level.read_write_bytes_per_second / 1e9);
        let _ =
            writeln!(text, "{:8}{:14}{read:12.1}{update:18.1}", level.level, level.working_set_bytes >> 10);
    }
    let _ = writeln!(
        text,
        "\nFor a roofline: opmeter report FILE --peak-flops {flops_per_second:.3e} --peak-bandwidth {bytes_per_second:.3e}"
    );
    text
}
