//! Numbers, whether a trace writes them bare or in quotes.

/// Microseconds as nanoseconds, to the nearest. Plain decimals stay out of floating point, which
/// cannot hold the nanoseconds of a Unix time.
pub fn nanoseconds(text: &[u8]) -> Option<i64> {
    plain_decimal(text).or_else(|| any_decimal(text))
}

fn plain_decimal(text: &[u8]) -> Option<i64> {
    let (whole, rest) = leading_digits(text, 18);
    let fraction = match rest {
        _ if rest.len() == text.len() => return None,
        [] => 0,
        [b'.', digits @ ..] => {
            let (value, rest) = leading_digits(digits, 7);
            if !rest.iter().all(u8::is_ascii_digit) {
                return None;
            }
            const SCALE: [i64; 8] = [0, 1_000_000, 100_000, 10_000, 1000, 100, 10, 1];
            // Picoseconds first, so that 0.0005 and 0.00049999999999999999 round alike.
            let picoseconds = (value * SCALE[digits.len() - rest.len()] + 5) / 10;
            (picoseconds + 500) / 1000
        }
        _ => return None,
    };
    whole.checked_mul(1000)?.checked_add(fraction)
}

fn leading_digits(text: &[u8], most: usize) -> (i64, &[u8]) {
    let mut value = 0;
    let mut length = 0;
    for byte in text.iter().take(most).take_while(|byte| byte.is_ascii_digit()) {
        value = value * 10 + i64::from(byte - b'0');
        length += 1;
    }
    (value, &text[length..])
}

/// With a sign, an exponent or spaces around it.
#[cold]
fn any_decimal(text: &[u8]) -> Option<i64> {
    let text = text.trim_ascii();
    let (sign, digits) = text.strip_prefix(b"-").map_or((1, text), |digits| (-1, digits));
    plain_decimal(digits).map(|magnitude| sign * magnitude).or_else(|| {
        let value: f64 = str::from_utf8(text).ok()?.parse().ok()?;
        Some(plain_decimal(format!("{:.7}", value.abs()).as_bytes())? * value.signum() as i64)
    })
}

/// A whole number, even if it is spelled like `7.0`.
pub fn integer(text: &[u8]) -> Option<i128> {
    if let (value, []) = leading_digits(text, 18) {
        return (!text.is_empty()).then_some(value.into());
    }
    let text = str::from_utf8(text).ok()?.trim_ascii();
    text.parse().ok().or_else(|| {
        let value: f64 = text.parse().ok()?;
        (value.fract() == 0.0).then_some(value as i128)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_time_gives_the_same_nanoseconds() {
        for text in ["40.376", "40.375999999999998", "4.0376e1", "40376E-3", " 40.376 ", "+40.376"] {
            assert_eq!(nanoseconds(text.as_bytes()), Some(40_376), "{text}");
        }
        assert_eq!(nanoseconds(b"1798195649241641.007"), Some(1_798_195_649_241_641_007));
        assert_eq!(nanoseconds(b"-1.5"), Some(-1500));
        for text in ["", "-", "1,5", "1.2.3", "NaN", "inf", "1e300", "9999999999999999", "5ms"] {
            assert_eq!(nanoseconds(text.as_bytes()), None, "{text}");
        }
    }
}
