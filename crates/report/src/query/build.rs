//! What made a build slow, from the details of the passes that clang's `-ftime-trace` names.

use super::{DetailOfRow, largest_first, subjects};
use opmeter_model::{Detail, Kind, Lookup, Name};

/// A name and its figures, summed over the rows that it was found in.
pub type Culprit = (Name, Detail);

/// Each list is in the order of its table.
pub struct Build {
    /// By total time, with the total times of the front end and the back end where they are known.
    pub files: Vec<(Culprit, [Option<u64>; 2])>,
    /// By total time, which includes what they include.
    pub headers: Vec<Culprit>,
    /// By total time, which includes what they instantiate.
    pub templates: Vec<Culprit>,
    /// Templates without their arguments, by self time, since one may instantiate itself.
    pub template_sets: Vec<Culprit>,
    /// By the self time of all the passes that ran on them.
    pub functions: Vec<Culprit>,
}

impl Build {
    /// `None` unless the details are those of clang's traces.
    pub fn of(details: &[DetailOfRow]) -> Option<Self> {
        let is_of = |detail: &DetailOfRow, passes: &[&str]| {
            let key = detail.entry.key();
            key.kind == Kind::Pass && passes.iter().any(|pass| pass.as_bytes() == key.op_type.as_bytes())
        };
        let sums = |passes: &[&str], rename: fn(&Name) -> Name| {
            let mut sums = Lookup::<Name, Detail>::default();
            for detail in details.iter().filter(|detail| is_of(detail, passes)) {
                let Some(name) = detail.name else { continue };
                let sum = sums.entry(rename(name)).or_default();
                sum.add(detail.figures);
                sum.is_partial |= detail.figures.is_partial;
            }
            sums
        };
        let ranked =
            |sums: Lookup<_, _>, by: fn(&Culprit) -> u64| largest_first(sums.into_iter().collect(), by);
        let by_total = |passes, rename| ranked(sums(passes, rename), |it| it.1.total_ns);

        let instantiations = &["InstantiateClass", "InstantiateFunction"];
        let files = by_total(&["ExecuteCompiler"], Name::clone);
        let headers = by_total(&["Source"], without_detours);
        let templates = by_total(instantiations, Name::clone);
        if files.is_empty() && headers.is_empty() && templates.is_empty() {
            return None;
        }
        let ends = [sums(&["Frontend"], Name::clone), sums(&["Backend"], Name::clone)];
        let with_ends = |file: Culprit| {
            let ends = ends.each_ref().map(|end| end.get(&file.0).map(|it| it.total_ns));
            (file, ends)
        };
        let mut template_sets = ranked(sums(instantiations, without_arguments), |it| it.1.self_ns);
        let has_rest = details.iter().any(|detail| detail.name.is_none() && is_of(detail, instantiations));
        template_sets.iter_mut().for_each(|set| set.1.is_partial |= has_rest);

        let is_function = |part: &DetailOfRow| {
            is_of(part, &["OptFunction", "PassManager<Function>", "PassManager<llvm::Function>"])
        };
        let functions = subjects(details).into_iter().filter(|it| it.parts.iter().any(is_function));
        let functions = functions.filter_map(|it| {
            let figures = Detail {
                count: it.count,
                total_ns: it.self_ns,
                self_ns: it.self_ns,
                is_partial: it.is_partial,
            };
            Some((it.name?.clone(), figures))
        });
        let (files, functions) = (files.into_iter().map(with_ends).collect(), functions.collect());
        Some(Self { files, headers, templates, template_sets, functions })
    }
}

/// One header is reached through `src/../inc` from one file, and through `./inc` from another.
fn without_detours(path: &Name) -> Name {
    let mut parts: Vec<&[u8]> = Vec::new();
    for part in path.as_bytes().split(|&byte| byte == b'/').filter(|&part| part != b".") {
        if part != b".." || parts.pop_if(|last| !matches!(*last, b"" | b"..")).is_none() {
            parts.push(part);
        }
    }
    parts.join(&b'/').into()
}

/// `std::vector<int>::push_back` gives `std::vector<>::push_back`.
fn without_arguments(template: &Name) -> Name {
    let (mut text, mut depth) = (Vec::new(), 0_usize);
    for (at, &byte) in template.as_bytes().iter().enumerate() {
        let before = &template.as_bytes()[..at];
        let in_operator = [&b"operator"[..], b"operator<", b"operator>", b"operator-"];
        let is_bracket = !in_operator.iter().any(|start| before.ends_with(start));
        depth -= usize::from(byte == b'>' && is_bracket && depth > 0);
        if depth == 0 {
            text.push(byte);
        }
        depth += usize::from(byte == b'<' && is_bracket);
    }
    text.into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_set_keeps_all_but_the_arguments() {
        for (template, set) in [
            ("std::map<int, std::pair<a, b>>::emplace<int>", "std::map<>::emplace<>"),
            ("std::operator<<<char>", "std::operator<<<>"),
            ("p<int>::operator->", "p<>::operator->"),
            ("s<int>::operator>>", "s<>::operator>>"),
        ] {
            assert_eq!(super::without_arguments(&template.into()).to_string(), set);
        }
    }
}
