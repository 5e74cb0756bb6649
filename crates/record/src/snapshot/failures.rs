//! Ties a reported failure to the row that it is about.

use opmeter_model::{Kind, Name, Profile, Row, RowKey};

use super::identities::Identities;

/// The row that a failure is about. For a delegate, that is first of all an op of its own: the one that
/// was open, or the one at its index in the open partition. Otherwise it is its pass, the op at its
/// index, or else the one delegate op there. `status` is the key of `site`.
pub fn failed_row<'a>(
    profile: &'a mut Profile,
    identities: &Identities,
    site: u32,
    status: &RowKey,
) -> Option<&'a mut Row> {
    if status.kind == Kind::Pass {
        return profile.rows.get_mut(&RowKey { name: None, ..status.clone() }).map(|row| &mut **row);
    }
    let within = identities.sites[site as usize].within.map(|within| &identities.sites[within as usize]);
    if let Some(open) = within.filter(|within| within.key.kind.is_inside_delegate()) {
        return profile.rows.get_mut(&identities.key(open)).map(|row| &mut **row);
    }
    status.index?;
    let at_index = |kind: Kind| {
        let first = RowKey { kind, op_type: Name::default(), ..status.clone() };
        let is_in_graph = move |key: &&RowKey| {
            (key.run_key(), &key.device, key.kind, key.graph)
                == (status.run_key(), &status.device, kind, status.graph)
        };
        let in_graph =
            profile.rows.range::<RowKey, _>(first..).map(|(key, _)| &**key).take_while(is_in_graph);
        // Ops have no parent, so those at one index are together.
        in_graph
            .take_while(move |key| kind != Kind::Op || key.index == status.index)
            .filter(|key| key.index == status.index)
    };
    let delegate_ops = || at_index(Kind::DelegateOp).chain(at_index(Kind::DelegateProfiledOp));
    // A delegate may also name its partition, by the host's index.
    let own_op = within.filter(|partition| Some(partition.key.index) != status.index).and_then(|partition| {
        let partition = Some(identities.partition(partition, status.graph.unwrap_or(-1)));
        delegate_ops().find(|key| key.parent == partition)
    });
    let only_delegate_op = || {
        let mut inner = delegate_ops();
        inner.next().filter(|_| inner.next().is_none())
    };
    let host_op = || at_index(Kind::Op).max_by_key(|key| key.op_type == status.op_type);
    let key = own_op.or_else(host_op).or_else(only_delegate_op)?.clone();
    profile.rows.get_mut(&key).map(|row| &mut **row)
}
