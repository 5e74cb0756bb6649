//! XLA's human-readable sizes, counts, rates and durations.

use crate::layout::printf;
use crate::layout::units;

fn sign(is_negative: bool) -> &'static str {
    if is_negative { "-" } else { "" }
}

/// The value in the first unit in which it is under `step`, and that unit. Each step but the last
/// drops its remainder, which shows in the final digit.
fn scale(mut value: u64, step: u64, units: &[char]) -> (f64, char) {
    let mut unit = 0;
    while value >= step * step {
        value /= step;
        unit += 1;
    }
    (value as f64 / step as f64, units[unit])
}

pub fn size(bytes: i64) -> String {
    let (sign, bytes) = (sign(bytes < 0), bytes.unsigned_abs());
    if bytes < 1024 {
        return format!("{sign}{bytes}B");
    }
    let (value, unit) = scale(bytes, 1024, &['K', 'M', 'G', 'T', 'P', 'E']);
    let decimals = if unit == 'K' { 1 } else { 2 };
    format!("{sign}{value:.decimals$}{unit}iB")
}

pub fn count(count: i64) -> String {
    let (sign, count) = (sign(count < 0), count.unsigned_abs());
    match count {
        0..1000 => format!("{sign}{count}"),
        1_000_000_000_000_000.. => format!("{sign}{}", three_digits(count as f64).to_ascii_uppercase()),
        _ => {
            let (value, unit) = scale(count, 1000, &['k', 'M', 'B', 'T']);
            format!("{sign}{value:.2}{unit}")
        }
    }
}

/// `unit` is `FLOP` or `TROP`.
pub fn rate(operations: f64, nanoseconds: f64, unit: &str) -> String {
    if nanoseconds == 0.0 {
        return format!("NaN {unit}/s");
    }
    let per_second = count((operations / nanoseconds * 1e9) as i64);
    format!("{}{unit}/s", per_second.replace('B', "G"))
}

pub fn duration(seconds: f64) -> String {
    const DAYS_IN_A_YEAR: f64 = 365.2425;
    let (sign, seconds) = (sign(seconds < 0.0), seconds.abs());
    let (microseconds, milliseconds) = (seconds * 1e6, seconds * 1e3);
    let minutes = seconds / 60.0;
    let hours = minutes / 60.0;
    let days = hours / 24.0;
    let (value, unit) = if microseconds < 999.5 {
        (microseconds, "us")
    } else if milliseconds < 999.5 {
        (milliseconds.max(1.0), "ms")
    } else if seconds < 60.0 {
        (seconds, "s")
    } else if minutes < 60.0 {
        (minutes, "min")
    } else if hours < 24.0 {
        (hours, "h")
    } else if days < 30.0 {
        (days, "days")
    } else if days < DAYS_IN_A_YEAR {
        (days / 30.436875, "months")
    } else {
        (days / DAYS_IN_A_YEAR, "years")
    };
    format!("{sign}{} {unit}", three_digits(value))
}

fn three_digits(value: f64) -> String {
    printf::general(value, 3)
}

/// Rounded half away from zero, with commas between thousands.
pub fn whole(value: f64) -> String {
    let value = value.round() as i64;
    sign(value < 0).to_owned() + &units::count(value.unsigned_abs())
}

/// Like ` 7.25%`. Where XLA prints `-0.00%` or `-nan%`, this gives ` 0.00%`.
pub fn percent(part: f64, whole: f64) -> String {
    match format!("{:5.2}%", part / whole * 100.0) {
        text if text == "-0.00%" || text.contains("NaN") => " 0.00%".to_owned(),
        text => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extremes_have_a_unit() {
        assert_eq!(size(i64::MIN), "-8.00EiB");
        assert_eq!(count(i64::MIN), "-9.22E+18");
        assert_eq!(rate(1e30, 1.0, "FLOP"), "9.22E+18FLOP/s");
    }

    #[test]
    fn whole_numbers_round_away_from_zero() {
        assert_eq!([0.5, -0.4, -999.5, 123_456.49].map(whole), ["1", "0", "-1,000", "123,456"]);
    }

    #[test]
    fn noise_and_an_empty_whole_read_as_zero() {
        assert_eq!(
            [percent(-1e-9, 1.0), percent(0.0, 0.0), percent(-0.5, 1.0)],
            [" 0.00%", " 0.00%", "-50.00%"]
        );
    }
}
