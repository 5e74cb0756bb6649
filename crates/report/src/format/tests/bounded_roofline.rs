use super::*;
use opmeter_model::Peaks;

/// An op that takes 868 ns at the peak, with two rows that took 1,000 ns and may have taken 1,600.
fn bounded(device: &str) -> Profile {
    let mut profile = Profile { peaks: Peaks { flops: Some(1e9), ..Peaks::default() }, ..Profile::default() };
    let key = |op_type, index| RowKey { device: device.into(), ..op(op_type, 0, index) };
    add(&mut profile, key("long", 0), 1, 900, 900);
    // On a device, they are two kernels of one op.
    add(&mut profile, key("short", device.is_empty().into()), 1, 100, 100).uncertain_ns = 600;
    describe(&mut profile, 0, OpId::Index(0), 868, 0);
    describe(&mut profile, 0, OpId::Index(1), 0, 0);
    profile
}

#[test]
fn a_share_that_rests_on_bounded_times_is_a_bound_in_every_sum() {
    let profile = bounded("");
    for format in ["text", "short"] {
        let parts = ["at 542 MFLOP/s to 868 MFLOP/s", "reach 54.2% to 86.8% of it"];
        assert_in_order(&render(&profile, format, ViewOptions::default()), &parts);
    }
    let by_layer = ViewOptions { group: Grouping::Layer, ..ViewOptions::default() };
    assert_in_order(&render(&profile, "text", by_layer), &["<=868 M", "Roofline", "<=86.8%"]);
    let totals = &plain(&profile)["totals"][0];
    let figures = ["rates_are_bounds", "least_roofline_share", "roofline_share"].map(|key| &totals[key]);
    assert_eq!(figures, [&json!(true), &json!(0.5425), &json!(0.868)]);
}

#[test]
fn the_rate_of_an_op_is_a_bound_if_the_time_of_any_of_its_kernels_is() {
    assert_in_order(&text(&bounded("GPU:0")), &["at 542 MFLOP/s to 868 MFLOP/s", "<=868 M"]);
}
