use crate::analytic::{Estimate, Gap, Options, analyze};
use crate::{Convention, hlo};

fn cost_under(convention: Convention, instruction: &str) -> Estimate {
    let module = hlo::parse(instruction.as_bytes()).unwrap();
    let costs = analyze(&module, &Options { convention, ..Options::default() }).unwrap();
    costs.ops.last().unwrap().last().unwrap().estimate
}

fn call(result: &str, operands: &str, target: &str, attributes: &str) -> Estimate {
    let text = format!("{result} custom-call({operands}), custom_call_target=\"{target}\"{attributes}");
    let for_xla = cost_under(Convention::Xla, &text);
    assert_eq!((for_xla.flops, for_xla.bytes), (Some(-1), Some(-1)), "{text}");
    cost_under(Convention::Exact, &text)
}

fn cost(instruction: &str) -> Estimate {
    cost_under(Convention::Exact, instruction)
}

#[test]
fn a_product_costs_what_its_dot_does_in_every_spelling_of_its_config() {
    let operands = "bf16[3,32,4], bf16[3,32,16]";
    let dims = "lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={1}, rhs_contracting_dims={1}";
    let dot = cost(&format!("bf16[3,4,16] dot({operands}), {dims}"));
    assert_eq!(dot.flops, Some(2 * 3 * 4 * 16 * 32));
    for config in [
        r#"{"gemm_backend_config":{"dot_dimension_numbers":{"lhs_contracting_dimensions":["1"]}}}"#,
        r#"{"dot_dimension_numbers": { "lhs_contracting_dimensions" : [ 1 ] }}"#,
        r#""{\"dot_dimension_numbers\":{\"lhs_contracting_dimensions\":[\"1\"]}}""#,
        r#""{\"dotDimensionNumbers\":{\"lhsContractingDimensions\":[\"1\"]}}""#,
    ] {
        for target in
            ["__cublas$gemm", "__cublas$lt$matmul", "__cublas$lt$matmul$f8", "__cublas$lt$matmul$mx"]
        {
            for result in ["bf16[3,4,16]", "(bf16[3,4,16], s8[4194304])"] {
                assert_eq!(
                    call(result, operands, target, &format!(", backend_config={config}")),
                    dot,
                    "{config}"
                );
            }
        }
    }
    let transposed = r#", backend_config={"onednn_matmul_config":{"transpose_a":true}}"#;
    assert_eq!(call("bf16[3,4,16]", operands, "__onednn$matmul", transposed), dot);
    assert_eq!(call("bf16[3,4,16]", "bf16[3,4,32], bf16[3,32,16]", "__onednn$matmul", ""), dot);
    assert_eq!(call("bf16[3,4,16]", "bf16[3,4,32], bf16[3,16,32]", "__op$block_scaled_dot", ""), dot);
}

#[test]
fn groups_share_out_a_ragged_dimension() {
    let grouped = |result, operands, contracted| {
        let dims = format!(r#""dot_dimension_numbers":{{"lhs_contracting_dimensions":["{contracted}"]}}"#);
        let config = format!(r#", backend_config={{{dims},"lhs_ragged_dimensions":["0"]}}"#);
        call(result, operands, "__cublas$lt$groupedMatmul", &config).flops
    };
    assert_eq!(grouped("f16[64,8]", "f16[64,9], f16[2,9,8], s32[2]", 1), Some(2 * 64 * 9 * 8));
    assert_eq!(grouped("f16[2,9,8]", "f16[64,9], f16[64,8], s32[2]", 0), Some(2 * 64 * 9 * 8));
}

#[test]
fn a_convolution_and_its_gradients_cost_what_the_op_does() {
    let (input, kernel, output) = ("f32[5,8,28,28]", "f32[3,3,4,6]", "f32[5,6,14,14]");
    let how = ", window={size=3x3 stride=2x2 pad=1_1x1_1}, dim_labels=bf01_01io->bf01, feature_group_count=2";
    let plain = cost(&format!("{output} convolution({input}, {kernel}){how}"));
    assert_eq!(plain.flops, Some(2 * 5 * 4 * 6 * 41 * 41));
    for (target, result, first, second) in [
        ("__cudnn$convForward", output, input, kernel),
        ("__cudnn$convForwardGraph", output, input, kernel),
        ("__cudnn$convBiasActivationForward", output, input, kernel),
        ("__cudnn$convBackwardInput", input, output, kernel),
        ("__cudnn$convBackwardFilter", kernel, input, output),
    ] {
        assert_eq!(call(&format!("({result}, u8[999])"), &format!("{first}, {second}"), target, how), plain);
    }
    let packed = ", window={size=1x1}, dim_labels=bf01?_oi01?->bf01?";
    let vectors = call("s8[5,2,7,7,4]", "s8[5,3,7,7,4], s8[8,3,1,1,4]", "__cudnn$convForward", packed);
    assert_eq!(vectors.flops, Some(2 * 5 * 8 * 12 * 49));

    for added in [0, 1] {
        let list = |first: u64, second: u64| format!(r#"["{}","{}"]"#, first + added, second + added);
        let data = format!(r#"{{"dims":"4","data":{{"feature_dim":"1","spatial_dims":{}}}}}"#, list(2, 3));
        let (places, ones, twos) = (list(0, 1), list(1, 1), list(2, 2));
        let config = format!(
            r#", backend_config={{"input":{data},"kernel":{{"filter":{{"spatial_dims":{places}}}}},"output":{data},
            "window":{{"pad_left":{ones},"strides":{twos},"window_dilations":{ones}}}}}"#
        );
        assert_eq!(call(output, &format!("{input}, {kernel}"), "__onednn$convolution", &config), plain);
    }
}

#[test]
fn other_routines_have_the_flops_of_their_ops() {
    for (result, operands, target, op, attributes) in [
        ("(f32[8,4], s32[8,4])", "f32[8,512]", "TopK", "topk", ", k=4"),
        ("f32[8,512]", "f32[8,512]", "__cub$DeviceRadixSort", "sort", ", dimensions={1}"),
        ("f32[6,4]", "f32[6,6], f32[6,4]", "__cublas$triangularSolve", "triangular-solve", ""),
        ("f32[6,6]", "f32[6,6]", "__cusolver$cholesky", "cholesky", ""),
    ] {
        let flops = cost(&format!("{result} {op}({operands}){attributes}")).flops;
        assert!(flops > Some(0));
        assert_eq!(call(result, operands, target, "").flops, flops, "{target}");
    }
}

#[test]
fn attention_counts_the_scores_that_its_mask_lets_through() {
    let attention = |target, more| {
        let config = format!(r#"{{"intermediate_tensor_shape":{{"dimensions":["2","4","6","4"]}},{more}}}"#);
        let operands = "bf16[2,6,4,8], bf16[2,4,1,8], bf16[2,4,1,16]";
        call("bf16[2,4,6,16]", operands, target, &format!(", backend_config={config}")).flops
    };
    let (forward, backward) = ("__cudnn$fmhaSoftmax", "__cudnn$fmhaScaleBiasSoftmaxBackward");
    assert_eq!(attention(forward, r#""mask_type":"NO_MASK""#), Some(2 * 8 * 24 * (8 + 16)));
    assert_eq!(attention(backward, r#""mask_type":"NO_MASK""#), Some(2 * 8 * 24 * (3 * 8 + 2 * 16)));
    assert_eq!(attention(forward, r#""mask_type":"CAUSAL""#), Some(2 * 8 * (1 + 2 + 3 + 4 + 4 + 4) * 24));
    assert_eq!(attention(forward, r#""mask_type":"PADDING""#), None);
    assert_eq!(attention(forward, r#""mask_type":"CAUSAL","sliding_window_length":2"#), None);
}

#[test]
fn a_declared_estimate_is_used() {
    let declared = |config: &str| {
        let cost = call("f32[8]", "f32[8]", "tpu_custom_call", &format!(", backend_config={config}"));
        [cost.flops, cost.transcendentals, cost.bytes].map(|figure| figure.unwrap_or(-1))
    };
    assert_eq!(
        declared(r#"{"cost_estimate":{"flops":"30","transcendentals":"2","bytes_accessed":"9"}}"#),
        [30, 2, 9]
    );
    assert_eq!(
        declared(r#""{\"cost_estimate\": {\n\"flops\":3e3\n}, \"bytes_accessed\":1}""#),
        [3000, 0, 64]
    );
    for nothing in [r#"{"cost_estimate":{"flops":0}}"#, r#"{"cost_estimate":{"flops":-1}}"#, r#"{"flops":5}"#]
    {
        assert_eq!(declared(nothing), [-1; 3]);
    }
}

#[test]
fn annotations_are_free() {
    for target in
        ["Sharding", "SPMDShardToFullShape", "xla.sdy.FuncResultSharding", "MoveToHost", "LayoutConstraint"]
    {
        assert_eq!(call("f32[8]", "f32[8]", target, ""), Estimate::ZERO);
    }
    let marker = r#"f32[8] custom-call(f32[8]), custom_call_target="__xla_internal_call_marker_after""#;
    assert_eq!([cost(marker), cost_under(Convention::Xla, marker)], [Estimate::ZERO; 2]);
}

#[test]
fn a_call_that_does_not_settle_its_cost_stays_unknown() {
    for (target, attributes) in [
        ("__cublas$gemm", ""),
        ("__cublas$gemm", r#", backend_config={"dot_dimension_numbers":{}}"#),
        (
            "__cublas$gemm",
            r#", backend_config={"dot_dimension_numbers":{"lhs_contracting_dimensions":["2"]}}"#,
        ),
        ("__cudnn$convForward", ", dim_labels=b0f_0io->b0f"),
        ("__cudnn$fmhaSoftmax", ""),
        ("__onednn$convolution", ""),
        ("xla.sdy.ManualComputation", ", called_computations={{ x = f32[] parameter(0) }}"),
    ] {
        assert_eq!(
            call("f32[4,16]", "f32[4,32], f32[32,16]", target, attributes),
            Estimate::unknown(Gap::Op)
        );
    }
}
