//! Ties a reported failure to the row that it is about.

use opmeter_model::{Kind, Name, Profile, Row, RowKey};

/// The row that a failure is about: its pass, the op at its index, or else the one delegate op there.
pub fn failed_row<'a>(profile: &'a mut Profile, status: &RowKey) -> Option<&'a mut Row> {
    if status.kind == Kind::Pass {
        return profile.rows.get_mut(&RowKey { name: None, ..status.clone() }).map(|row| &mut **row);
    }
    status.index?;
    let at_index = |kind: Kind| {
        let first = RowKey { kind, op_type: Name::default(), ..status.clone() };
        let is_in_graph = move |key: &&RowKey| {
            (key.phase, &key.model, key.kind, key.graph) == (status.phase, &status.model, kind, status.graph)
        };
        let in_graph =
            profile.rows.range::<RowKey, _>(first..).map(|(key, _)| &**key).take_while(is_in_graph);
        // Ops have no parent, so those at one index are together.
        in_graph
            .take_while(move |key| kind != Kind::Op || key.index == status.index)
            .filter(|key| key.index == status.index)
    };
    let only_delegate_op = || {
        let mut inner = at_index(Kind::DelegateOp).chain(at_index(Kind::DelegateProfiledOp));
        inner.next().filter(|_| inner.next().is_none())
    };
    let key =
        at_index(Kind::Op).max_by_key(|key| key.op_type == status.op_type).or_else(only_delegate_op)?.clone();
    profile.rows.get_mut(&key).map(|row| &mut **row)
}
