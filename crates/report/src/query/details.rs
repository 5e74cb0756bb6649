//! What the rows worked on: the files, functions or shapes that their calls named.

use super::{Entry, Section, View, largest_first};
use opmeter_model::{Breakdown, Detail, Distinct, Name, Row, Weights};

/// The calls of one row that had one detail.
#[derive(Clone, Copy)]
pub struct DetailOfRow<'v, 'a> {
    pub entry: &'v Entry<'a>,
    /// `None` for the rest, which the row had no room to name.
    pub name: Option<&'v Name>,
    pub figures: &'v Detail,
}

/// One detail, over all the rows that name it. Totals are not summed, as one row may run inside another.
pub struct Subject<'v, 'a> {
    /// `None` for the rest of every row.
    pub name: Option<&'v Name>,
    pub count: u64,
    pub self_ns: u64,
    /// Some of its calls may be among the rest, so the figures are lower bounds.
    pub is_partial: bool,
    /// By self time.
    pub parts: Vec<DetailOfRow<'v, 'a>>,
}

/// A row's details by name, and then the rest if there is any.
pub fn details_of(row: &Row) -> impl Iterator<Item = (Option<&Name>, &Detail)> {
    let Breakdown { named, other } = &*row.details;
    named
        .iter()
        .map(|(name, figures)| (Some(name), figures))
        .chain((other.count > 0).then_some((None, other)))
}

/// The details of the rows that pass the filters, by self time.
pub fn details<'v, 'a>(views: &[&'v View<'a>]) -> Vec<DetailOfRow<'v, 'a>> {
    let mut all = Vec::new();
    for entry in
        views.iter().flat_map(|view| &view.entries).filter(|entry| entry.has_details() && entry.is_kept)
    {
        all.extend(details_of(entry.row()).map(|(name, figures)| DetailOfRow { entry, name, figures }));
    }
    largest_first(all, |detail| Weights::scale(detail.figures.self_ns, detail.entry.weight()))
}

/// Sums what [`details`] gave across rows, and ranks the sums by self time.
pub fn subjects<'v, 'a>(details: &[DetailOfRow<'v, 'a>]) -> Vec<Subject<'v, 'a>> {
    let mut names = Distinct::default();
    let mut subjects = Vec::new();
    let mut rows_with_a_rest = [0; Section::ALL.len()];
    for &detail in details {
        let (position, is_new) = names.insert_full(detail.name);
        if is_new {
            subjects.push(Subject {
                name: detail.name,
                count: 0,
                self_ns: 0,
                is_partial: false,
                parts: Vec::new(),
            });
        }
        let subject = &mut subjects[position];
        subject.count = subject.count.saturating_add(detail.figures.count);
        subject.self_ns = subject.self_ns.saturating_add(detail.figures.self_ns);
        subject.is_partial |= detail.figures.is_partial;
        subject.parts.push(detail);
        rows_with_a_rest[detail.entry.section() as usize] += usize::from(detail.name.is_none());
    }
    // A pass that does not name a function may have it among its rest. A span's file is unlikely to be there.
    for subject in subjects.iter_mut().filter(|subject| subject.name.is_some()) {
        for section in Section::ALL {
            let mut parts = subject.parts.iter().filter(|part| part.entry.section() == section).peekable();
            if parts.peek().is_some() {
                let naming_it = parts.filter(|part| part.entry.row().details.other.count > 0).count();
                subject.is_partial |= naming_it < rows_with_a_rest[section as usize];
            }
        }
    }
    largest_first(subjects, |subject| subject.self_ns)
}
