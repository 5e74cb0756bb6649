//! Makes a profile fit the limits of a capture.
//!
//! The recorder keeps events, paths and histograms far more tightly than a profile does, so it can hold
//! more of them than a capture may. A host that has recorded too much should still get its capture. So:
//!
//! - If only the text is too much for so short a file, the file is padded. Nothing is lost.
//! - Otherwise the heaviest of the `parts` is halved, again and again, until the rest fits.
//!
//! Rows, runs and their counts and sums are never touched. If they alone are too much, that is an error.

mod parts;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use self::parts::{PARTS, Part, Shedding, next_to_halve};
use super::check;
use super::codec::{self, Encoded};
use super::limits::{Limits, TEXT_BYTES_PER_PAYLOAD_BYTE};
use opmeter_model::{Error, Profile, Result};

/// Padding may take this fraction of the largest payload before detail is given up instead.
const PADDING_SHARE: u64 = 16;
/// The most that the padding's key and length take.
const PADDING_HEADER: u64 = 6;

/// The contents of a capture, after `header_size` zeros.
pub fn encode(profile: &Profile, header_size: usize, limits: Limits) -> Result<Encoded> {
    let mut shedding = Shedding::new(Cow::Borrowed(profile));
    loop {
        let profile = &*shedding.profile;
        let mut encoded = codec::encode(profile, vec![0; header_size]);
        check::profile(profile, &mut encoded.budget, usize::MAX)?;
        let payload = (encoded.bytes.len() - header_size) as u64;
        let Err(refusal) = limits.check(&encoded.budget, payload) else { return Ok(encoded) };

        let (memory, text) = (encoded.budget.memory, encoded.budget.text);
        // Every part takes more bytes in memory than in a file, so one weight serves both limits.
        let excess = memory.saturating_sub(limits.memory).max(payload.saturating_sub(limits.payload));
        let (excess, weigh): (u64, fn(&Part, &Shedding) -> usize) = if excess > 0 {
            (excess, |part, shedding| (part.memory)(shedding))
        } else {
            let room = (limits.payload - payload).saturating_sub(PADDING_HEADER);
            let modest = room.min(limits.payload / PADDING_SHARE);
            let sheddable =
                PARTS.iter().map(|part| (part.text)(profile, usize::MAX) as u64).fold(0, u64::saturating_add);
            let can_be_modest = text.saturating_sub(sheddable) <= limits.text_for(payload + modest);
            let most_padding = if can_be_modest { modest } else { room };
            let excess = text.saturating_sub(limits.text_for(payload + most_padding));
            if excess == 0 {
                let zeros =
                    text.saturating_sub(limits.text_for(payload)).div_ceil(TEXT_BYTES_PER_PAYLOAD_BYTE);
                encoded.pad(zeros as usize)?;
                limits.check(&encoded.budget, (encoded.bytes.len() - header_size) as u64)?;
                return Ok(encoded);
            }
            (excess, |part, shedding| (part.text)(&shedding.profile, usize::MAX))
        };
        drop(encoded);

        let mut weights = PARTS.each_ref().map(|part| weigh(part, &shedding) as u64);
        let sum = |weights: &[u64]| weights.iter().map(|&weight| u128::from(weight)).sum::<u128>();
        let Some(goal) = sum(&weights).checked_sub(excess.into()) else { return Err(refusal) };
        if let Cow::Borrowed(_) = shedding.profile {
            make_sure_of(memory)?;
        }
        while sum(&weights) > goal {
            let next = next_to_halve(&weights);
            (PARTS[next].halve)(&mut shedding);
            weights[next] = weigh(&PARTS[next], &shedding) as u64;
        }
    }
}

/// Shedding works on a copy, and a failed allocation would abort the host.
fn make_sure_of(bytes: u64) -> Result<()> {
    let mut probe = Vec::<u8>::new();
    probe.try_reserve_exact(bytes as usize).map_err(|_| Error::NoMemory)?;
    std::hint::black_box(&probe);
    Ok(())
}
