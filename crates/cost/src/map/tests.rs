use proptest::prelude::*;

use super::*;

fn parse(bytes: &[u8]) -> Result<Vec<(i64, u64)>> {
    CostMap::default().parse(bytes).map(|map| map.costs.into_iter().collect())
}

#[test]
fn any_order_missing_parts_and_duplicates_are_read() {
    let text = b"# Costs.\nop_cost_map: < value: 0x10, key: - 1 >; op_cost_map [{}, {key: 010 value: 1}, {key: 8 value: 2}]";
    assert_eq!(parse(text).unwrap(), [(-1, 16), (0, 0), (8, 2)]);
    let wire =
        [&[0x0a, 4, 0x10, 5, 0x08, 7][..], &[0x0a, 0], &[0x0a, 4, 0x08, 7, 0x10, 6], &[0x18, 1]].concat();
    assert_eq!(parse(&wire).unwrap(), [(0, 0), (7, 6)]);
}

#[test]
fn broken_files_are_refused() {
    for (bytes, expected) in [
        (&b"op_cost_map {\n  key: 1\n"[..], "line 3, column 1: expected `key`, `value` or `}`"),
        (b"op_cost_map { key: \"tf.MatMul\" }", "line 1, column 20: expected a signed 64-bit key"),
        (b"op_cost_map { key: 9223372036854775808 }", "line 1, column 20: expected a signed 64-bit key"),
        (b"op_cost_map { value: -1 }", "line 1, column 22: expected an unsigned 64-bit cost"),
        (b"# unit_ns: none\n", "`# unit_ns:` is not followed"),
        (b"hello", "line 1, column 1: expected `op_cost_map`"),
        (b"\x0a\x04\x08\x01\x10", "not an OpCostMapProto"),
        (b"\x18\x01", "not an OpCostMapProto"),
    ] {
        let error = parse(bytes).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
    #[test]
    fn both_forms_keep_the_costs_and_the_unit(
        costs in prop::collection::btree_map(any::<i64>(), any::<u64>(), 0..5),
        unit_ns in prop_oneof![Just(MICROSECOND), 1e-3..1e6],
    ) {
        let map = CostMap { costs, unit_ns };
        prop_assert_eq!(&CostMap::default().parse(&map.to_text()).unwrap(), &map);
        prop_assert_eq!(&CostMap::default().parse(&map.to_binary()).unwrap(), &map);
    }
}

#[test]
fn variants_are_pooled_and_a_launch_is_not_mixed_with_its_kernel() {
    let mut profile = Profile::default();
    for (index, variant, device, ns) in
        [(0, "a", "", 2000), (0, "b", "", 4000), (1, "", "", 1000), (1, "", "GPU:0", 9000)]
    {
        let (index, variant, device) = (Some(index), variant.into(), device.into());
        let key = RowKey { index, variant, device, ..RowKey::new(Kind::Op, "dot") };
        profile.rows.entry(key.into()).or_default().time.record(ns, Default::default());
    }
    let mut map = CostMap::default();
    map.add_profile(&profile, None, |row| Ok(row.index)).unwrap();
    assert_eq!(map.costs, [(0, 3), (1, 9)].into());
}
