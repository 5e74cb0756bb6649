use proptest::prelude::*;

use super::*;
use crate::{Convention, analytic, annotate};

const CORNERS: &str = include_str!("../../../../tests/fixtures/cost/corners.hlo");

const SPELLINGS: &str = include_str!("../../../../tests/fixtures/cost/spellings.hlo");

fn error_of(text: &str) -> String {
    parse(text.as_bytes()).expect_err("it should be refused").to_string()
}

#[test]
fn every_style_of_printing_gives_the_same_ops() {
    let plain = "f { x = f32[2] parameter(0) ROOT n = f32[2] negate(x) } \
        ENTRY main { a = f32[2] parameter(0) ROOT c = f32[2] call(a), to_apply=f }";
    let dumped = "\u{feff}HloModule m, is_scheduled=true, input_output_alias={ {}: (0, {}, may-alias) }\r\n\r\n\
        FileNames\r\n1 \"a \\\" {.py\"\r\n\r\nFunctionNames\r\n1 \"<module>\"\r\n\r\n\
        FileLocations\r\n1 {file_name_id=1 line=3}\r\n\r\nStackFrames\r\n1 {file_location_id=1}\r\n\r\n\
        // A comment.\r\nENTRY %main (a: f32[2]) -> f32[2]{0} {\r\n\
        %a = f32[2]{0:T(128)} parameter(0), metadata={op_name=\"a//b\" source_line=3} // Another.\r\n\
        ROOT %c = f32[2]{0} call(/*index=0*/f32[2]{0} %a), to_apply=%f\r\n}\r\n\
        %f (x: f32[2]) -> f32[2] {\r\n%x = f32[2] parameter(0)\r\n%n = f32[2] negate(f32[2] %x)\r\n}\r\n";
    let nested = "main { a = f32[2] parameter(0) c = f32[2] call(a), to_apply={ n = f32[2] negate(f32[2] parameter(0)) } }";
    for text in [plain, dumped, nested] {
        let module = parse(text.as_bytes()).unwrap();
        let call = &module.graphs[module.entry()].ops[1];
        assert_eq!((call.opcode(), call.producer(0), call.result.bytes()), ("call", Some(0), Some(8)));
        let callee = &module.graphs[call.calls[0]];
        assert_eq!(callee.ops[callee.root().unwrap()].opcode(), "negate");
    }
}

#[test]
fn shapes_have_their_sizes() {
    for (shape, bytes) in [
        ("f32[<=100,2]{1,0}", Some(800)),
        ("f32[?,2]", None),
        ("f32[?,0]", Some(0)),
        ("s4[3,3]{1,0:T(8,128)(2,1)E(4)S(1)}", Some(5)),
        ("(token[], (), (pred[3], /*index=5*/c128[]))", Some(19)),
        ("b(bf16[4]{0})", Some(8)),
    ] {
        let module = parse(format!("f {{ p = {shape} parameter(0) }}").as_bytes()).unwrap();
        assert_eq!(module.graphs[0].ops[0].result.bytes(), bytes, "{shape}");
    }
}

#[test]
fn a_syntax_error_has_its_line_and_column() {
    for (line, expected) in [
        ("b = f32[2] negate(a", "line 4, column 3: expected `,` or `)`, found `z`"),
        ("b = f32[2] negate(q)", "line 3, column 21: q is not an earlier instruction"),
        ("b = f33[2] negate(a)", "line 3, column 7: expected a shape, found `f33`"),
        ("b = f32[-2] negate(a)", "line 3, column 11: expected a dimension, found `-2`"),
        ("b = f32[2]{1} negate(a)", "line 3, column 13: a layout must"),
        ("b = convert(a)", "line 3, column 7: the shape of this convert cannot be inferred"),
        ("b f32[2] negate(a)", "line 3, column 5: expected `=`"),
        ("a = f32[2] negate(a)", "line 3, column 3: the instruction a is defined twice"),
        ("b = f32[2] reverse(a), dimensions={0", "line 3, column 37: this `{` is never closed"),
        ("b = f32[2] copy(a), note=\"é", "line 3, column 28: this string is never closed"),
        ("b = f32[2] call(a), to_apply=g", "line 3, column 32: there is no computation g"),
        ("b = f32[4294967296,4294967296] iota()", "line 3, column 7: the size of this shape overflows"),
        ("b = f32[99999999999999999999] iota()", "line 3, column 11: a dimension overflows"),
    ] {
        let error = error_of(&format!(
            "f {{\n  a = f32[2] parameter(0)\n  {line}\n  z = f32[2] copy(a), n=\"\"\n}}\n"
        ));
        assert!(error.starts_with(expected), "{line}: {error}");
    }
    assert_eq!(error_of(""), "line 1, column 1: expected a computation, found the end of the text");
    assert!(error_of("module @jit_f {").contains("MLIR"));
}

#[test]
fn a_cycle_is_named() {
    let text = "f { a = () call(), to_apply=g } g { b = () call(), to_apply=f }";
    assert_eq!(error_of(text), "cyclic call: f -> g -> f");
}

#[test]
fn nesting_has_limits() {
    for start in ["(", "() call(), to_apply={ a = ", "() copy(", "b("] {
        assert!(error_of(&format!("f {{ a = {}", start.repeat(100_000))).contains("limit"), "{start}");
    }
    assert!(error_of(&format!("f {{ a = () constant({}", "{".repeat(100_000))).contains("limit"));
}

#[test]
fn inferred_shapes_have_the_limits_of_written_ones() {
    for step in ["tuple(@)", "tuple(@, @)", "broadcast(@), dimensions={1,1,1,1}"] {
        let steps = (0..100).map(|at| format!("a{} = {} ", at + 1, step.replace('@', &format!("a{at}"))));
        let text = format!("f {{ a0 = f32[0] parameter(0) {} }}", steps.collect::<String>());
        assert!(error_of(&text).contains("limit"), "{step}");
    }
}

#[test]
fn a_source_comes_from_the_tables_or_from_the_metadata() {
    let text = r#"HloModule m
        FileNames 1 "unused.py" 2 "C:\\caf\303\251.py"
        FunctionNames 1 "f"
        FileLocations 1 {file_name_id=2 end_line=9 line=7} 2 {file_name_id=3 line=1}
        StackFrames 1 {file_location_id=2} 2 {file_location_id=1 parent_frame_id=1}
        inside {
            x = f32[] parameter(0), metadata={source_file="in.py" source_line=1}
            y = negate(x), metadata={source_file="in.py" source_line=2}
            ROOT t = tuple(y)
        }
        ENTRY main {
            a = f32[] parameter(0), metadata={op_name="stack_frame_id=1" stack_frame_id=2}
            b = copy(a), metadata={op_name="source_line=8" source_file="/old.py" source_line=3 source_end_line=4}
            c = (f32[]) fusion(a), calls=inside
            d = (f32[]) fusion(a), calls=inside, metadata={stack_frame_id=2}
            e = call(a), to_apply=inside
            f = copy(a), metadata={stack_frame_id=1}
            g = copy(a), metadata={stack_frame_id=3 source_file="" source_line=0}
        }"#;
    let found = sources(&parse(text.as_bytes()).unwrap()).unwrap().pop().unwrap();
    let found: Vec<_> =
        found.into_iter().map(|source| source.unwrap_or_default().to_text().into_owned()).collect();
    assert_eq!(found, [r"C:\café.py:7", "/old.py:3", "in.py:2", r"C:\café.py:7", "", "", ""]);
}

#[test]
fn replica_groups_have_three_spellings() {
    assert_eq!(values::group_size(b"{{0,1,2},{3,4,5}}", None), Some(3));
    assert_eq!(values::group_size(b"[2,4]<=[4,2]T(1,0)", None), Some(4));
    assert_eq!(values::group_size(b"mesh['x'=2,'y'=8] {'x','y':(1)4}", None), Some(8));
    assert_eq!(values::group_size(b"mesh['x'=2,'y'=8]", Some(b"([8,2]T(1,0)) {'y'}")), Some(8));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
    #[test]
    fn damaged_text_never_panics(which in 0..13usize, edits in prop::collection::vec((any::<prop::sample::Index>(), 0..8usize), 1..4)) {
        let corners = CORNERS.split("HloModule").skip(1).take(4).map(|module| format!("HloModule{module}"));
        let text = corners.chain(SPELLINGS.split("----").map(str::to_owned)).nth(which).unwrap();
        let mut pieces: Vec<&str> = text.split_inclusive(|c: char| !c.is_alphanumeric()).collect();
        for (place, edit) in edits {
            let at = place.index(pieces.len());
            pieces[at] = ["", "0,", "9223372036854775807,", "?,", "a)", "\"", "{", "-1}"][edit];
        }
        let Ok(module) = parse(pieces.concat().as_bytes()) else { return Ok(()) };
        for convention in [Convention::Exact, Convention::Xla] {
            if let Ok(costs) = analytic::analyze(&module, &analytic::Options { convention, ..Default::default() }) {
                prop_assert_eq!(annotate::graphs(&module, &costs).unwrap().len(), module.graphs.len());
            }
        }
    }
}
