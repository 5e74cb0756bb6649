//! A model that changed between the sides.

use super::*;
use crate::{ArrayShape, Dim, GraphKey, OpId, OpInfo, Shape};

/// An op's type, name, layer and microseconds. Empty text is none.
type Op = (&'static str, &'static str, &'static str, f64);

const NET: [Op; 6] = [
    ("CONV", "stem/conv", "stem", 300.0),
    ("CONV", "one/conv", "one", 100.0),
    ("CONV", "two/conv", "two", 200.0),
    ("ADD", "two/add", "two", 20.0),
    ("CONV", "three/conv", "three", 50.0),
    ("SOFTMAX", "head/softmax", "head", 10.0),
];

/// Three captures, in which each op's index is its position.
fn captures(seed: u64, ops: &[Op]) -> Vec<Profile> {
    let setup = Setup { ops: ops.iter().map(|op| op.3).collect(), ..Setup::default() };
    let mut profiles = setup.record(&mut Dice::new(seed));
    let text = |text: &str| (!text.is_empty()).then(|| text.into());
    for profile in &mut profiles {
        for (index, &(op_type, name, layer, us)) in ops.iter().enumerate() {
            let row = profile.rows.remove(&op(index)).unwrap();
            profile.rows.insert(RowKey { op_type: op_type.into(), ..op(index) }.into(), row);
            let dims = Some(vec![Dim::Static(us as u64)]);
            let results = vec![Shape::Array(ArrayShape { element: "f32".into(), dims })];
            let info = OpInfo { name: text(name), layer: text(layer), results, ..OpInfo::default() };
            let graph = profile.graphs.entry(GraphKey::new(Name::default(), Some(0))).or_default();
            graph.ops.insert(OpId::Index(index as i64), info);
        }
    }
    profiles
}

fn diff_of(base: &[Op], new: &[Op], group: Option<Group>) -> Diff {
    attempt(&captures(1, base), &captures(2, new), DiffOptions { group, ..options() }).unwrap()
}

fn count(diff: &Diff, how: Match) -> usize {
    diff.changes.iter().filter(|change| change.matched == Some(how)).count()
}

fn named<'a>(diff: &'a Diff, name: &str) -> &'a Change {
    diff.changes.iter().find(|change| change.name == name.into()).unwrap()
}

#[test]
fn one_more_op_is_one_added_row_wherever_it_goes_and_whatever_the_ops_are_called() {
    let unnamed = NET.map(|(op_type, _, _, us)| (op_type, "", "", us));
    for (ops, name) in [(NET, "extra"), (unnamed, "")] {
        for (at, op_type) in (0..=ops.len()).flat_map(|at| [(at, "RELU"), (at, "CONV")]) {
            let mut more = ops.to_vec();
            more.insert(at, (op_type, name, "", 2.0));
            for (diff, verdict) in
                [(diff_of(&ops, &more, None), Verdict::Added), (diff_of(&more, &ops, None), Verdict::Removed)]
            {
                assert_eq!(with_verdict(&diff, verdict), [at as i64], "{op_type} {name:?}");
                assert_eq!(
                    with_verdict(&diff, Verdict::Unchanged).len(),
                    ops.len(),
                    "{at} {op_type} {name:?}"
                );
                let moved = count(&diff, if name.is_empty() { Match::Order } else { Match::Name });
                assert_eq!((count(&diff, Match::Identity), moved), (at, ops.len() - at));
            }
        }
    }
}

#[test]
fn an_op_that_moved_and_got_slower_is_found_and_says_where_it_was() {
    let mut new = [&[("PAD", "pad", "", 1.0)], &NET[..]].concat();
    new[2].3 *= 1.5;
    let diff = diff_of(&NET, &new, None);
    assert_eq!(with_verdict(&diff, Verdict::Regression), [2]);
    assert_eq!(diff.changes[0].former.as_ref().unwrap().0.index, Some(1));
}

#[test]
fn ops_of_new_types_match_by_name_and_their_change_is_not_drift() {
    let diff = diff_of(&NET, &NET.map(|(_, name, layer, us)| ("QUANTIZED", name, layer, us * 0.8)), None);
    assert_eq!((count(&diff, Match::Name), diff.drift), (6, None));
    assert_eq!(with_verdict(&diff, Verdict::Improvement).len(), 6);
}

#[test]
fn what_is_left_of_a_layer_is_compared_as_a_whole() {
    let new = [NET[0], ("CONV", "one/other", "one", 100.0), ("FUSED", "fused", "two", 110.0), NET[4], NET[5]];
    let diff = diff_of(&NET, &new, None);
    assert_eq!((diff.changes.len(), count(&diff, Match::Layer)), (5, 2));
    let two = named(&diff, "two");
    assert_eq!((two.verdict, two.members, &two.key.op_type), (Verdict::Improvement, [2, 1], &"FUSED".into()));
    assert_near(two.base_ns.unwrap(), 220_000.0, 8_000.0);
}

#[test]
fn ops_with_new_names_match_by_their_place_or_else_by_their_shape() {
    let renamed = NET.map(|(op_type, _, _, us)| (op_type, "node", "", us));
    assert_eq!(count(&diff_of(&NET, &renamed, None), Match::Identity), 6);
    let mut new = [&[("PAD", "pad", "", 1.0)], &renamed[..]].concat();
    new[2].3 = 99.0;
    let diff = diff_of(&NET, &new, None);
    assert_eq!((count(&diff, Match::Order), with_verdict(&diff, Verdict::Removed)), (5, vec![1]));
}

#[test]
fn a_group_is_the_sum_of_its_rows_added_ones_included() {
    let new = [&NET[..], &[("CONV", "three/more", "three", 100.0)]].concat();
    for (group, name, members, base_us) in
        [(Group::Type, "CONV", [4, 5], 650.0), (Group::Layer, "three", [1, 2], 50.0)]
    {
        let diff = diff_of(&NET, &new, Some(group));
        let first = &diff.changes[0];
        assert_eq!((&first.name, first.verdict, first.members), (&name.into(), Verdict::Regression, members));
        assert_near(first.base_ns.unwrap() / 1000.0 / base_us, 1.0, 0.04);
        assert_near(first.change_ns, 100_000.0, 20_000.0);
        assert!(diff.changes[1..].iter().all(|change| change.verdict == Verdict::Unchanged));
    }
}

#[test]
fn runs_of_one_name_with_no_op_in_common_are_only_compared_on_the_users_word() {
    let (base, new) = (captures(1, &NET), captures(2, &[("LSTM", "cell", "cell", 2000.0)]));
    assert!(attempt(&base, &new, options()).unwrap_err().to_string().contains("nothing in common"));
    let diff = attempt(&base, &new, DiffOptions { is_one_model: true, ..options() }).unwrap();
    assert_eq!((diff.totals[0].verdict, diff.notes[0]), (Verdict::Regression, Note::FewMatches));
}

#[test]
fn lists_too_long_to_align_still_match_at_their_ends() {
    let pairs = super::super::align::align([3000, 3001], &|base, new| {
        f32::from(new == base + usize::from(base >= 10))
    });
    assert_eq!(pairs.len(), 3000);
}
