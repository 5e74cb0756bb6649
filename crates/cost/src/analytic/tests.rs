use std::fmt::Write;

use super::*;
use crate::hlo;

const SUM: &str = "sum { x = f32[] parameter(0) y = f32[] parameter(1) s = f32[] add(x, y) }";

fn costs(text: &str, convention: Convention) -> Result<Costs> {
    analyze(&hlo::parse(text.as_bytes())?, &Options { convention, ..Options::default() })
}

fn last_op(text: &str, convention: Convention) -> OpCost {
    *costs(text, convention).unwrap().ops.last().unwrap().last().unwrap()
}

/// Under the exact convention, and then under XLA's.
fn both(graphs: &str, ops: &str, figure: fn(Estimate) -> Option<i64>) -> [i64; 2] {
    let text = format!(
        "{SUM} {graphs} main {{ a = f32[8,12] parameter(0) z = f32[] constant(0) i = s32[] parameter(1) {ops} }}"
    );
    [Convention::Exact, Convention::Xla]
        .map(|convention| figure(last_op(&text, convention).estimate).unwrap())
}

#[test]
fn the_exact_convention_mends_xlas_flops() {
    for (ops, expected) in [
        ("b = f32[4097,4097] iota() n = f32[4097,4097] negate(b)", [16_785_409, 16_785_408]),
        ("e = f32[0,12] iota() r = f32[12] reduce(e, z), dimensions={0}, to_apply=sum", [0, -12]),
        ("s = f32[8,12] sort(a), dimensions={0}, to_apply=sum", [96 * 3, 96 * 7]),
        ("t = (f32[8,3], s32[8,3]) topk(a), k=3", [96 * 2, 0]),
        ("f = f32[12] iota() b = f32[8,12] batch-norm-inference(a, f, f, f, f)", [96 * 3, 0]),
        ("f = c64[8,7] fft(a), fft_type=RFFT, fft_length={8,12}", [8 * 96 * 6, 8 * 96 * 9]),
        ("r = f32[8,12] all-reduce(a), replica_groups={{0,1,2,3}}, to_apply=sum", [96 * 3, 96]),
        ("r = f32[2,12] reduce-scatter(a), replica_groups={{0,1,2,3}}, to_apply=sum", [24 * 3, 0]),
        ("w = f32[8,12] reduce-window(a, z), window={size=1x23 pad=0_0x11_11}, to_apply=sum", [88, 19]),
    ] {
        assert_eq!(both("", ops, |estimate| estimate.flops), expected, "{ops}");
    }
}

#[test]
fn the_exact_convention_mends_xlas_bytes() {
    let graphs = "lookup { t = f32[8,12] parameter(0) i = s32[] parameter(1) v = f32[8,1,12] bitcast(t) g = f32[12] gather(v, i) } \
        update { t = f32[8,12] parameter(0) i = s32[] parameter(1) u = f32[12] iota() s = f32[8,12] scatter(t, i, u), to_apply=sum }";
    for (ops, expected) in [
        ("t = (f32[8,12]) tuple(a) c = (f32[8,12]) copy(t)", [384 + 384, 384 + 8]),
        ("d = f32[2,5] dynamic-slice(a, i, i)", [80 + 8, 80 + 4]),
        ("d = f32[8,12] dynamic-update-slice(a, a, i, i)", [768 + 8, 768 + 4]),
        ("f = f32[12] fusion(a, i), kind=kLoop, calls=lookup", [48 + 48 + 4, 384 + 48 + 4]),
        ("f = f32[8,12] fusion(a, i), kind=kLoop, calls=update", [48 + 48 + 4, 384 + 384 + 4]),
    ] {
        assert_eq!(both(graphs, ops, |estimate| estimate.bytes), expected, "{ops}");
    }
}

#[test]
fn what_is_unknown_stays_out_of_sums() {
    for (op, gap) in [
        ("f32[4] custom-call(a)", Gap::Op),
        ("f32[4] frobnicate(a), level={1}", Gap::Op),
        ("f32[?] exponential(a)", Gap::Size),
    ] {
        let text = format!("main {{ a = f32[4] parameter(0) n = f32[4] negate(a) u = {op} }}");
        let costs = costs(&text, Convention::Exact).unwrap();
        assert_eq!(costs.ops[0][2].estimate, Estimate::unknown(gap));
        assert_eq!(
            costs.totals[0],
            Estimate { flops: Some(4), bytes: Some(32), ..Estimate::ZERO }.with_gap(gap)
        );
    }
}

fn counted_loop(element: &str, [start, bound, step]: [i64; 3], direction: &str, annotation: &str) -> OpCost {
    let state = format!("({element}[], {element}[])");
    let unpack = format!(
        "p = {state} parameter(0) i = {element}[] get-tuple-element(p), index=0 n = {element}[] get-tuple-element(p), index=1"
    );
    let text = format!(
        "next {{ x = {element}[] parameter(0) s = {element}[] constant({step}) y = {element}[] add(s, x) }} \
         test {{ {unpack} c = pred[] compare(i, n), direction={direction} }} \
         body {{ {unpack} j = {element}[] fusion(i), kind=kLoop, calls=next t = {state} tuple(j, n) }} \
         main {{ a = {element}[] constant({start}) b = {element}[] constant({bound}) t = {state} tuple(a, b) \
                 w = {state} while(t), body=body, condition=test{annotation} }}"
    );
    last_op(&text, Convention::Exact)
}

#[test]
fn trip_counts_equal_those_of_running_the_loop() {
    type Holds = fn(&i64, &i64) -> bool;
    let directions: [(&str, Holds); 6] = [
        ("LT", i64::lt),
        ("LE", i64::le),
        ("GT", i64::gt),
        ("GE", i64::ge),
        ("NE", i64::ne),
        ("EQ", i64::eq),
    ];
    for (direction, holds) in directions {
        for (start, bound) in [(0, 10), (10, 0), (-3, -3), (120, 127), (-100, 99)] {
            for step in [-5, -1, 0, 1, 3] {
                let values = (0..300).map(|trip| start + trip * step);
                let expected =
                    values.take_while(|&i| i8::try_from(i).is_ok()).position(|i| !holds(&i, &bound));
                let cost = counted_loop("s8", [start, bound, step], direction, "");
                assert_eq!(
                    cost.trip_count,
                    expected.map(|trips| trips as u64),
                    "{start} {direction} {bound} by {step}"
                );
                assert_eq!(cost.estimate.flops, Some(expected.map_or(2, |trips| 2 * trips as i64 + 1)));
                assert_eq!(cost.estimate.gaps == 0, expected.is_some());
            }
        }
    }
}

#[test]
fn an_annotated_trip_count_is_believed() {
    for (config, trips) in [
        (r#"{"known_trip_count":{"n":"20"},"known_init_step":{"init":"1"}}"#, 20),
        (r#""{\"known_trip_count\": {\"n\": \"7\"}}""#, 7),
        (r#"{"known_trip_count":{},"x":"3"}"#, 0),
    ] {
        assert_eq!(
            counted_loop("f32", [0, 5, 1], "LT", &format!(", backend_config={config}")).trip_count,
            Some(trips)
        );
    }
}

fn chain(depth: usize, calls: &str) -> String {
    let mut text = "f0 { p = f32[] parameter(0) n = f32[] negate(p) }".to_owned();
    for level in 0..depth {
        let calls = calls.replace("CALLEE", &format!("f{level}"));
        write!(text, " f{} {{ p = f32[] parameter(0) {calls} }}", level + 1).unwrap();
    }
    text
}

#[test]
fn deep_calls_need_no_stack() {
    let on_a_small_stack = std::thread::Builder::new().stack_size(256 << 10).spawn(|| {
        ["c = f32[] call(p), to_apply=CALLEE", "c = f32[] fusion(p), kind=kLoop, calls=CALLEE"]
            .map(|calls| last_op(&chain(10_000, calls), Convention::Exact).estimate.flops)
    });
    assert_eq!(on_a_small_stack.unwrap().join().unwrap(), [Some(1); 2]);
}

#[test]
fn shared_callees_are_costed_once_and_overflow_is_an_error() {
    let twice = "a = f32[] call(p), to_apply=CALLEE b = f32[] call(a), to_apply=CALLEE";
    assert_eq!(last_op(&chain(51, twice), Convention::Exact).estimate.flops, Some(1 << 50));
    let error = costs(&chain(70, twice), Convention::Exact).unwrap_err();
    assert_eq!(error.to_string(), "the total cost of f60 overflows 64 bits");
}

#[test]
fn a_fusion_may_come_before_its_computation_and_share_it_with_a_call() {
    let text = "ENTRY main { a = f32[4] parameter(0) c = f32[4] call(a), to_apply=two \
            f = f32[4] fusion(c), kind=kLoop, calls=two } \
        two { p = f32[4] parameter(0) n = f32[4] negate(p) m = f32[4] negate(n) }";
    for convention in [Convention::Exact, Convention::Xla] {
        let costs = costs(text, convention).unwrap();
        let bytes: Vec<_> = costs.ops[0].iter().map(|cost| cost.estimate.bytes).collect();
        assert_eq!((bytes, costs.totals[0].flops), (vec![Some(0), Some(64), Some(32)], Some(16)));
    }
}

#[test]
fn an_op_that_lacks_something_is_named() {
    for (op, expected) in [
        (
            "dot(a, a), lhs_contracting_dims={5}",
            "b (dot) in main needs a `lhs_contracting_dims` that fits its shapes",
        ),
        ("reduce(a, a)", "b (reduce) in main needs a computation to call"),
        ("gather(a)", "b (gather) in main needs more operands"),
    ] {
        let error = costs(&format!("main {{ a = f32[2] parameter(0) b = f32[] {op} }}"), Convention::Exact);
        assert_eq!(error.unwrap_err().to_string(), expected);
    }
}

const OPERANDS: &str = "m = f32[6,4] iota() v = f32[4] iota() w = f32[6] iota() t = f32[3,6,4] iota() \
    u = f32[3,4,5] iota() q = f32[?,4] iota() z = f32[] constant(0) image = f32[2,8,8,4] iota() \
    kernel = f32[3,3,4,5] iota() depthwise = f32[3,3,1,4] iota()";
const LABELS: &str = "dim_labels=b01f_01io->b01f";

fn flops_of(op: &str) -> Result<Option<i64>> {
    let text = format!("{SUM} main {{ {OPERANDS} it = {} }}", op.replace("LABELS", LABELS));
    Ok(costs(&text, Convention::Exact)?.ops[1].last().unwrap().estimate.flops)
}

#[test]
fn an_attribute_that_does_not_fit_the_shapes_is_an_error() {
    for (lack, ops) in [
        (
            "`lhs_contracting_dims`",
            &[
                "f32[6] dot(m, v)",
                "f32[] dot(v, v)",
                "f32[6] dot(m, v), lhs_contracting_dims={}",
                "f32[6] dot(m, v), rhs_contracting_dims={0}",
                "f32[6] dot(m, v), lhs_contracting_dims={0}",
                "f32[6] dot(m, v), lhs_contracting_dims={1,1}",
                "f32[6] dot(m, v), lhs_contracting_dims={-1}",
                "f32[6] dot(m, v), lhs_contracting_dims=1",
                "f32[3,6,5] dot(t, u), lhs_batch_dims={0}, rhs_batch_dims={0}",
                "f32[6] dot(q, v)",
                "f32[6,5] ragged-dot(m, u, w), lhs_ragged_dims={0}",
                "f32[6] scaled-dot(m, v, z, z)",
            ][..],
        ),
        ("`lhs_ragged_dims`", &["f32[6,5] ragged-dot(m, u, w), lhs_contracting_dims={1}"]),
        (
            "`dim_labels`",
            &[
                "f32[2,6,6,5] convolution(image, kernel), window={size=3x3}",
                "f32[2,6,6,5] convolution(image, kernel), window={size=3}, dim_labels=b0f_0io->b0f",
            ],
        ),
        (
            "`window`",
            &[
                "f32[2,6,6,5] convolution(image, kernel), LABELS",
                "f32[2,8,8,5] convolution(image, kernel), window={size=3x3}, LABELS",
                "f32[2,3,3,5] convolution(image, kernel), window={size=3x3 strides=2x2}, LABELS",
                "f32[3,2] reduce-window(m, z), to_apply=sum",
                "f32[3,2] reduce-window(m, z), window={stride=2x2}, to_apply=sum",
                "f32[3,2] reduce-window(m, z), window={size=2}, to_apply=sum",
                "f32[6,4] select-and-scatter(m, m, z), select=sum, scatter=sum",
            ],
        ),
        (
            "`feature_group_count`",
            &[
                "f32[2,6,6,4] convolution(image, depthwise), window={size=3x3}, LABELS",
                "f32[2,6,6,5] convolution(image, kernel), window={size=3x3}, LABELS, feature_group_count=8",
            ],
        ),
        ("`batch_group_count`", &["f32[1,6,6,5] convolution(image, kernel), window={size=3x3}, LABELS"]),
        (
            "`fft_length`",
            &["c64[6,4] fft(m)", "c64[6,4] fft(m), fft_length={-4}", "c64[4] fft(v), fft_length={4,4}"],
        ),
        (
            "`dimensions`",
            &[
                "f32[6,4] sort(m), dimensions={2}, to_apply=sum",
                "f32[4,6] transpose(m)",
                "f32[4,6] transpose(m), dimensions={1,7}",
            ],
        ),
        (
            "more operands",
            &["f32[6] dot(m), lhs_contracting_dims={1}", "f32[2] reduce-scatter(), to_apply=sum"],
        ),
        ("a result", &["() add(m, m)", "() dot(m, v), lhs_contracting_dims={1}", "() slice(m)"]),
        ("a reduction of its operand", &["f32[6,4] reduce(v, z), to_apply=sum"]),
    ] {
        for op in ops {
            let error = flops_of(op).expect_err(op).to_string();
            assert!(error.starts_with("it (") && error.contains(lack), "{op}: {error}");
        }
    }
}

#[test]
fn an_attribute_may_be_absent_if_the_shapes_agree() {
    for (op, flops) in [
        ("f32[6,4] dot(w, v)", 2 * 24),
        ("f32[] dot(z, z)", 2),
        ("f32[6,4] dot(m, w), lhs_batch_dims={0}, rhs_batch_dims={0}", 2 * 24),
        ("f32[6] dot(m, v), lhs_contracting_dims={1}", 2 * 24),
        ("f32[3,6,5] dot(t, u), lhs_contracting_dims={2}, rhs_contracting_dims={1}", 2 * 90 * 4),
        ("f32[6] dot(q, v), lhs_contracting_dims={1}", 2 * 24),
        ("f32[2,6,6,5] convolution(image, kernel), window={size=3x3}, LABELS", 2 * 360 * 36),
        ("f32[] reduce-window(z, z), to_apply=sum", 0),
        ("f32[3,2] reduce-window(m, z), window={size=2x2}, to_apply=sum", 6 * 3),
        ("f32[6] reduce(m, z), to_apply=sum", 18),
        ("f32[4] sort(v), to_apply=sum", 4 * 2),
        ("f32[6,4] sort(m), to_apply=sum", 24 * 2),
        ("f32[2,4,4,4] reduce-window(image, z), window={size=2x2 stride=2x2}, to_apply=sum", 128 * 3),
        ("f32[?,6,6,5] convolution(image, kernel), window={size=3x3}, LABELS", 2 * 360 * 36),
        ("f32[6] scaled-dot(m, v, z, z), lhs_contracting_dims={1}, rhs_contracting_dims={0}", 2 * 24),
        ("f32[6] scaled-dot(m, z, v, z), lhs_contracting_dims={1}, rhs_contracting_dims={0}", 2 * 24),
        ("f32[4,4] ragged-dot(v, m, w), lhs_ragged_dims={0}, rhs_group_dims={0}", 2 * 16),
    ] {
        assert_eq!(flops_of(op).expect(op), Some(flops), "{op}");
    }
}

#[test]
fn xlas_newest_opcodes_have_costs() {
    assert_eq!(both("", "t = atan(a)", |estimate| estimate.transcendentals), [96; 2]);
    assert_eq!(both("", "s = f32[8,12] shuffle(a), dimensions={0}", |estimate| estimate.bytes), [768; 2]);
    let reduce = "r = f32[8,12] collective-reduce(a), replica_groups={{0,1,2}}, to_apply=sum";
    assert_eq!(both("", reduce, |estimate| estimate.flops), [2 * 96, 0]);
}
