//! How a figure that is only bounded is spelled. Bounds too close to tell apart in three digits get no mark.

use super::units;
use crate::query::{Amount, Interval};

/// Like `3.00 us`, `>=3.00 us` or `<=3.00 us`. A time too short for its clock is like `<48 us`, and never 0.
pub fn time(time: Interval) -> String {
    if time.ns == 0.0 && time.under_ns > 0.0 { below(time.most_ns()) } else { marked(time, units::duration) }
}

/// For the mean of calls, whose upper bound says more if most of them were too short for their clock.
pub fn mean(mean: Interval) -> String {
    if mean.ns < mean.under_ns { below(mean.most_ns()) } else { time(mean) }
}

pub fn share(part: Interval, whole_ns: u64) -> String {
    if whole_ns == 0 {
        return units::ABSENT.to_owned();
    }
    let mut share = part.divided_by(whole_ns as f64);
    share.under_ns = share.under_ns.min(1.0 - share.ns).max(0.0);
    // A share too small to show says nothing as a lower bound.
    if share.ns < 0.0005 && share.under_ns > 0.0 {
        with_mark("<", units::percent(share.most_ns()))
    } else {
        marked(share, units::percent)
    }
}

/// An upper bound if the time is uncertain. With no measured time, only a lower bound is left.
pub fn rate(amount: Amount, spell: fn(f64) -> String) -> Option<String> {
    Some(match amount.per_second() {
        Some(rate) if amount.uncertain_ns > 0.0 => format!("<={}", spell(rate)),
        Some(rate) => spell(rate),
        None => format!(">{}", spell(amount.least_per_second()?)),
    })
}

/// For a sentence: one figure, or a range like `1.00 G to 2.00 G`.
pub fn range(least: Option<f64>, most: Option<f64>, spell: &dyn Fn(f64) -> String) -> Option<String> {
    let least = spell(least?);
    Some(match most.map(spell) {
        Some(most) if most == least => most,
        Some(most) => format!("{least} to {most}"),
        None => format!("over {least}"),
    })
}

fn marked(figure: Interval, spell: fn(f64) -> String) -> String {
    let measured = spell(figure.ns);
    let differs = |slack: f64, bound: f64| slack > 0.0 && spell(bound) != measured;
    match (differs(figure.under_ns, figure.most_ns()), differs(figure.over_ns, figure.least_ns())) {
        (false, false) => measured,
        (true, false) => with_mark(">=", measured),
        (false, true) => with_mark("<=", measured),
        (true, true) => with_mark("~", measured),
    }
}

/// A tiny share has a mark already.
fn with_mark(mark: &str, figure: String) -> String {
    if figure.starts_with('<') { figure } else { format!("{mark}{figure}") }
}

/// Without the zeros that would pass for precision. A clock of microseconds hides at most 999 ns.
fn below(ns: f64) -> String {
    let ns = if (999.0..1000.0).contains(&ns) { 1000.0 } else { ns };
    format!("<{}", units::duration(ns).replace(".00 ", " ").replace(".0 ", " "))
}
