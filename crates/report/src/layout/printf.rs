//! C's number formats, whatever the host's locale.
//!
//! `%.3f` and its kin need nothing here: Rust's `{:.3}` rounds as C does.

/// `%g`.
pub fn g(value: f64) -> String {
    general(value, 6)
}

/// `%.Ng`, where N is `precision`.
pub fn general(value: f64, precision: usize) -> String {
    let decimals = precision.saturating_sub(1);
    // The exponent after rounding decides the form: 999999.5 is 1e+06.
    let scientific = format!("{value:.decimals$e}");
    let Some((digits, Ok(exponent))) =
        scientific.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<isize>()))
    else {
        return scientific.to_ascii_lowercase();
    };
    match decimals.checked_add_signed(-exponent) {
        Some(decimals) if exponent >= -4 => without_zeros(&format!("{value:.decimals$}")).to_owned(),
        _ => format!("{}e{exponent:+03}", without_zeros(digits)),
    }
}

fn without_zeros(number: &str) -> &str {
    if number.contains('.') { number.trim_end_matches('0').trim_end_matches('.') } else { number }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_form_changes_where_c_changes_it() {
        for (value, precision, expected) in [
            (0.0, 6, "0"),
            (100.0, 6, "100"),
            (-117.66666, 6, "-117.667"),
            (999_999.4, 6, "999999"),
            (999_999.5, 6, "1e+06"),
            (5_432_109.0, 6, "5.43211e+06"),
            (0.0001, 6, "0.0001"),
            (0.000_099_999_99, 6, "0.0001"),
            (0.000_015, 6, "1.5e-05"),
            (1e100, 6, "1e+100"),
            (0.125, 2, "0.12"),
            (2.5, 0, "2"),
            (999.5, 3, "1e+03"),
            (f64::NEG_INFINITY, 6, "-inf"),
            (f64::NAN, 6, "nan"),
        ] {
            assert_eq!(general(value, precision), expected);
        }
    }
}
