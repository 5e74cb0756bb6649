//! The calibration, on a machine that is suspended at will.

use std::cell::Cell;

use super::calibration::{Calibration, Clocks};

const MS: u64 = 1_000_000;
const SECOND: u64 = 1000 * MS;

/// What the counter does during a suspend.
#[derive(Clone, Copy, Debug)]
enum Counter {
    Runs,
    Stops,
    Resets,
    /// It runs, and no clock of the system tells of the suspend.
    RunsUnseen,
}

const COUNTERS: [Counter; 4] = [Counter::Runs, Counter::Stops, Counter::Resets, Counter::RunsUnseen];
/// Those of a desktop processor and of a phone.
const MEGAHERTZ: [u64; 2] = [2900, 24];

struct Machine {
    megahertz: Cell<u64>,
    /// In thousandths of a tick.
    counter: Cell<u64>,
    awake_ns: Cell<u64>,
    asleep_ns: Cell<u64>,
}

impl Machine {
    fn new(megahertz: u64) -> Self {
        let machine =
            Self { megahertz: megahertz.into(), counter: 0.into(), awake_ns: 0.into(), asleep_ns: 0.into() };
        machine.work(5000 * SECOND);
        machine
    }

    fn work(&self, ns: u64) {
        self.awake_ns.update(|awake| awake + ns);
        self.counter.update(|counter| counter + ns * self.megahertz.get());
    }

    fn suspend(&self, counter: Counter, ns: u64) {
        match counter {
            Counter::Runs | Counter::RunsUnseen => self.counter.update(|old| old + ns * self.megahertz.get()),
            Counter::Stops => {}
            Counter::Resets => self.counter.set(0),
        }
        if !matches!(counter, Counter::RunsUnseen) {
            self.asleep_ns.update(|asleep| asleep + ns);
        }
    }

    fn calibration(&self) -> Calibration<&Self> {
        let calibration = Calibration::new(self);
        calibration.start();
        self.work(20_000);
        calibration.check();
        calibration
    }

    /// The counter and the true time, as the fast path would see an event.
    fn event(&self) -> (u64, u64) {
        (self.ticks(), self.awake_ns.get())
    }
}

impl Clocks for &Machine {
    fn ticks(&self) -> u64 {
        self.work(7);
        self.counter.get() / 1000
    }

    fn monotonic_ns(&self) -> u64 {
        self.work(23);
        self.awake_ns.get()
    }

    fn since_boot_ns(&self) -> u64 {
        self.monotonic_ns() + self.asleep_ns.get()
    }
}

fn on_every_machine(test: impl Fn(&Machine, Counter)) {
    for megahertz in MEGAHERTZ {
        for counter in COUNTERS {
            println!("{megahertz} MHz, {counter:?}");
            test(&Machine::new(megahertz), counter);
        }
    }
}

#[track_caller]
fn assert_near(actual: u64, expected: u64, tolerance: u64) {
    assert!(actual.abs_diff(expected) <= tolerance, "{actual} is not within {tolerance} of {expected}");
}

#[track_caller]
fn assert_span_is_right(machine: &Machine, calibration: &Calibration<&Machine>, ns: u64) {
    let start = machine.ticks();
    machine.work(ns);
    let end = machine.ticks();
    assert_near(calibration.rate(end).to_ns(end - start), ns, ns / 10_000 + 150);
}

#[test]
fn a_suspend_at_any_time_leaves_the_rate() {
    for awake_ns in [0, 50_000, 3 * MS, 200 * MS, 100 * SECOND] {
        for is_folded in [false, true] {
            on_every_machine(|machine, counter| {
                let calibration = machine.calibration();
                machine.work(awake_ns);
                if is_folded {
                    calibration.rate(machine.ticks());
                }
                machine.suspend(counter, 30 * SECOND);
                for ns in [100 * MS, 1000, 4 * SECOND, 1000 * SECOND] {
                    assert_span_is_right(machine, &calibration, ns);
                }
            });
        }
    }
}

#[test]
fn a_suspend_before_the_first_rate_is_harmless() {
    on_every_machine(|machine, counter| {
        let calibration = Calibration::new(machine);
        calibration.start();
        machine.suspend(counter, SECOND);
        machine.work(20_000);
        calibration.check();
        assert_span_is_right(machine, &calibration, 100 * MS);
    });
}

#[test]
fn a_suspend_before_every_span_leaves_the_rate_and_the_timeline() {
    on_every_machine(|machine, counter| {
        let calibration = machine.calibration();
        for _ in 0..200 {
            machine.suspend(counter, 60 * SECOND);
            let (ticks, ns) = (calibration.now(), machine.awake_ns.get());
            assert_span_is_right(machine, &calibration, 100 * MS);
            assert_near(calibration.time_ns(ticks, calibration.rate(machine.ticks())), ns, 20_000);
        }
    });
}

#[test]
fn events_on_both_sides_of_a_suspend_keep_their_times() {
    on_every_machine(|machine, counter| {
        let calibration = machine.calibration();
        let mut events = Vec::new();
        for asleep_ns in [0, 60 * SECOND, 0] {
            if asleep_ns > 0 {
                machine.suspend(counter, asleep_ns);
            }
            for _ in 0..10 {
                machine.work(10 * MS);
                events.push(machine.event());
            }
        }
        let rate = calibration.rate(machine.ticks());
        for (ticks, ns) in events {
            assert_near(calibration.time_ns(ticks, rate), ns, 50_000);
        }
    });
}

#[test]
fn the_first_and_the_latest_stretches_are_remembered() {
    let machine = &Machine::new(2900);
    let calibration = machine.calibration();
    let mut events = Vec::new();
    for _ in 0..100 {
        calibration.now();
        machine.work(SECOND);
        events.push((calibration.now(), machine.awake_ns.get()));
        machine.suspend(Counter::Runs, 10 * SECOND);
    }
    let rate = calibration.rate(machine.ticks());
    for &(ticks, ns) in events[..1].iter().chain(&events[38..]) {
        assert_near(calibration.time_ns(ticks, rate), ns, 1000);
    }
}

#[test]
fn a_counter_that_changes_its_rate_is_measured_again() {
    let machine = &Machine::new(2900);
    let calibration = machine.calibration();
    assert_span_is_right(machine, &calibration, 10 * SECOND);
    machine.suspend(Counter::Resets, SECOND);
    machine.megahertz.set(2000);
    calibration.now();
    assert_span_is_right(machine, &calibration, 100 * MS);
}

#[test]
fn nothing_waits_unless_a_suspend_came_before_the_rate() {
    on_every_machine(|machine, counter| {
        let calibration = machine.calibration();
        for power in 0..36 {
            machine.work(1 << power);
            if power > 30 && !matches!(counter, Counter::RunsUnseen) {
                machine.suspend(counter, SECOND);
            }
            let before_ns = machine.awake_ns.get();
            calibration.rate(calibration.now());
            assert_near(machine.awake_ns.get(), before_ns, 1000);
        }
    });
}
