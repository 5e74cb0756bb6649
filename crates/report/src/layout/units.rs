//! Figures as people read them: three significant digits and a unit.

use opmeter_model::{Name, Row, Shape};

/// Stands in a table for a figure that is not known.
pub const ABSENT: &str = "-";

/// Like `850 ns`, `1.25 ms` or `93.0 s`.
pub fn duration(ns: f64) -> String {
    scaled(ns, &[" ns", " us", " ms", " s"])
}

/// Like `12`, `1.50 k` or `15.0 M`, followed by `unit`.
pub fn quantity(value: f64, unit: &str) -> String {
    (scaled(value, &[" ", " k", " M", " G", " T", " P", " E"]) + unit).trim_end().to_owned()
}

/// In powers of 1000, as bandwidths are.
pub fn bytes(count: f64) -> String {
    quantity(count, "B")
}

/// Exact, like `1,234,567`.
pub fn count(number: u64) -> String {
    let mut text = number.to_string();
    for at in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(at, ',');
    }
    text
}

/// A mean or a rate of things that are counted, like `1`, `7.25` or `1,234`.
pub fn mean_count(value: f64) -> String {
    if value >= 99.95 || value.fract() == 0.0 { count(value.round() as u64) } else { number(value) }
}

/// Like `1 run` or `1,000 runs`.
pub fn counted(number: u64, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", count(number))
}

/// A share of 1. One too small to show is not shown as none.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        percent if !percent.is_finite() => ABSENT.to_owned(),
        percent if percent > 0.0 && percent < 0.05 => "<0.1%".to_owned(),
        percent if percent >= 999.95 => number(percent) + "%",
        percent => format!("{percent:.1}%"),
    }
}

/// With no unit, like `0.25` or `112`.
pub fn number(value: f64) -> String {
    match value.abs() {
        size if !size.is_finite() => ABSENT.to_owned(),
        1e6.. => format!("{value:.1e}"),
        99.95.. => format!("{value:.0}"),
        9.995.. => format!("{value:.1}"),
        0.005.. => format!("{value:.2}"),
        _ => "0.00".to_owned(),
    }
}

fn scaled(mut value: f64, units: &[&str]) -> String {
    if !value.is_finite() {
        return ABSENT.to_owned();
    }
    let mut unit = 0;
    while value.abs() >= 999.5 && unit + 1 < units.len() {
        value /= 1000.0;
        unit += 1;
    }
    let is_whole = unit == 0 && value.fract() == 0.0;
    let digits = if is_whole { (value as i64).to_string() } else { number(value) };
    digits + units[unit]
}

pub fn shapes(shapes: &[Shape]) -> String {
    shapes.iter().map(Shape::to_string).collect::<Vec<_>>().join(", ")
}

/// Like `Invoke (3); out of memory (1)`.
pub fn failures(row: &Row) -> String {
    row.failures.iter().map(|(name, count)| format!("{name} ({count})")).collect::<Vec<_>>().join("; ")
}

/// `FILE:LINE` without the file's folders.
pub fn source(source: &Name) -> String {
    let name = source.as_bytes().rsplit(|byte| matches!(byte, b'/' | b'\\')).next();
    Name::from(name.unwrap_or_default()).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_moves_to_the_next_unit_rather_than_a_fourth_digit() {
        let shown = [0.0, 7.0, 12.34, 999.4, 999.6, 9_996.0, 99_960.0, -1_500.0, 7.2e12].map(duration);
        let wanted =
            ["0 ns", "7 ns", "12.3 ns", "999 ns", "1.00 us", "10.0 us", "100 us", "-1.50 us", "7200 s"];
        assert_eq!(shown, wanted);
        assert_eq!([quantity(12.0, ""), quantity(14_979_328.0, "FLOP")], ["12", "15.0 MFLOP"]);
        assert_eq!([0, 999, 1_000, 1_234_567].map(count), ["0", "999", "1,000", "1,234,567"]);
        assert_eq!([1.0, 7.25, 99.96, 1_233.6].map(mean_count), ["1", "7.25", "100", "1,234"]);
        assert_eq!([0.0, 1e-5, 0.5, 12.5, f64::NAN].map(percent), ["0.0%", "<0.1%", "50.0%", "1250%", "-"]);
    }
}
