//! A calculator's output, as text or CSV. The `f32` steps are upstream's, and decide last digits.

use super::calculator::{Calculator, NS_PER_US, Node, Stat, microseconds};
use super::cell;
use super::options::Tables;
use crate::layout::printf;
use opmeter_model::{Name, Series};

const TYPE_WIDTH: usize = 40;

/// A column's title and width in text, and its title in CSV.
type Column = (&'static str, usize, &'static str);

const NODE_COLUMNS: &[Column] = &[
    ("[node type]", TYPE_WIDTH, "node type"),
    ("[first]", 9, "first"),
    ("[avg ms]", 9, "avg_ms"),
    ("[%]", 8, "%"),
    ("[cdf%]", 8, "cdf%"),
    ("[mem KB]", 10, "mem KB"),
    ("[times called]", 9, "times called"),
    ("[Name]", 0, "name"),
];

const TYPE_COLUMNS: &[Column] = &[
    ("[Node type]", TYPE_WIDTH, "node type"),
    ("[count]", 9, "count"),
    ("[avg ms]", 10, "avg_ms"),
    ("[avg %]", 11, "avg %"),
    ("[cdf %]", 11, "cdf %"),
    ("[mem KB]", 10, "mem KB"),
    ("[times called]", 10, "times called"),
];

/// Upstream's `GetOutputString`.
pub fn full_output(calculator: &Calculator, tables: &Tables) -> Vec<u8> {
    let mut sheet = Sheet { out: Vec::new(), is_csv: tables.format_as_csv };
    if tables.show_run_order {
        sheet.node_table("Run Order", calculator, &calculator.nodes, tables.run_order_limit);
    }
    if tables.show_time {
        let nodes = calculator.ranked_by(|node| &node.time);
        sheet.node_table("Top by Computation Time", calculator, &nodes, tables.time_limit);
    }
    if tables.show_memory {
        let nodes = calculator.ranked_by(|node| &node.memory);
        sheet.node_table("Top by Memory Use", calculator, &nodes, tables.memory_limit);
    }
    if tables.show_type {
        sheet.type_table(calculator);
    }
    if tables.show_summary {
        sheet.line(&short_summary(calculator));
    }
    sheet.out
}

/// Upstream's `GetShortSummary`.
pub fn short_summary(calculator: &Calculator) -> String {
    format!(
        "Timings (microseconds): {}\nMemory (bytes): {}\n{} nodes observed\n",
        statistic(&calculator.run_totals, NS_PER_US),
        statistic(&calculator.run_memory, 1),
        calculator.nodes.len()
    )
}

fn statistic(series: &Series, unit: u32) -> String {
    let Stat { first, newest, min, max, mean, deviation, .. } = Stat::of(series, unit);
    match series.count {
        0 => "count=0".to_owned(),
        1 => format!("count=1 curr={newest}"),
        count if series.min == series.max => format!("count={count} curr={newest}(all same)"),
        count => format!(
            "count={count} first={first} curr={newest} min={min} max={max} avg={} std={deviation}",
            printf::g(mean)
        ),
    }
}

struct Sheet {
    out: Vec<u8>,
    is_csv: bool,
}

impl Sheet {
    fn node_table(&mut self, title: &str, calculator: &Calculator, nodes: &[Node], limit: usize) {
        self.head(title, NODE_COLUMNS);
        let whole = microseconds(calculator.whole_ns);
        let mut so_far = 0.0;
        for node in nodes.iter().take(limit) {
            let sum = microseconds(node.time.sum);
            so_far += sum;
            self.op_type(&node.op_type);
            self.decimal(microseconds(node.time.first.value.into()) / 1000.0, 9);
            self.decimal(Stat::of(&node.time, NS_PER_US).mean / 1000.0, 9);
            self.percent(sum * 100.0 / whole, 7);
            self.percent((so_far as f32 * 100.0 / whole as f32).into(), 7);
            self.decimal(node.memory.last.value as f64 / 1000.0, 10);
            self.integer(calculator.calls_per_run(node), 9);
            if self.is_csv {
                cell::push_name(&mut self.out, node.name.as_bytes());
            } else {
                self.field(node.name.as_bytes(), 0);
            }
            self.line("");
        }
        self.line("");
    }

    fn type_table(&mut self, calculator: &Calculator) {
        self.line(&format!("Number of nodes executed: {}", calculator.nodes.len()));
        self.head("Summary by node type", TYPE_COLUMNS);
        let totals = calculator.type_totals();
        let whole = totals.iter().map(|total| microseconds(total.time_ns)).sum::<f64>() as f32;
        let mut so_far = 0.0;
        for total in &totals {
            let time = microseconds(total.time_ns) as f32;
            let share = time / whole * 100.0;
            so_far += share;
            self.op_type(&total.op_type);
            self.integer(total.nodes, 9);
            self.decimal((time / 1000.0).into(), 10);
            self.percent(share.into(), 10);
            self.percent(so_far.into(), 10);
            self.decimal((total.memory as f32 / 1000.0).into(), 10);
            self.integer(total.calls, 9);
            self.line("");
        }
        self.line("");
    }

    fn head(&mut self, title: &str, columns: &[Column]) {
        self.line(&format!("{0} {title} {0}", "=".repeat(30)));
        for (position, &(text, width, csv)) in columns.iter().enumerate() {
            match (self.is_csv, position) {
                (true, 0) => self.out.extend(csv.bytes()),
                (true, _) => self.field(csv.as_bytes(), width),
                (false, _) => self.field(text.as_bytes(), width),
            }
        }
        self.line("");
    }

    fn line(&mut self, text: &str) {
        self.out.extend(text.bytes());
        self.out.push(b'\n');
    }

    /// Widths count bytes, as upstream's do.
    fn field(&mut self, text: &[u8], width: usize) {
        if self.is_csv {
            self.out.extend(b", ");
        } else {
            self.out.push(b'\t');
            self.out.extend(std::iter::repeat_n(b' ', width.saturating_sub(text.len())));
        }
        self.out.extend(text);
    }

    fn op_type(&mut self, op_type: &Name) {
        if self.is_csv {
            cell::push_first(&mut self.out, op_type.as_bytes());
        } else {
            self.field(op_type.as_bytes(), TYPE_WIDTH);
        }
    }

    fn integer(&mut self, value: u64, width: usize) {
        self.field(value.to_string().as_bytes(), width);
    }

    fn decimal(&mut self, value: f64, width: usize) {
        let text = if self.is_csv { printf::g(value) } else { format!("{value:.3}") };
        self.field(text.as_bytes(), width);
    }

    /// A share of a total of 0, upstream's `-nan%`, reads `0.00%` as in the XLA layouts.
    fn percent(&mut self, value: f64, width: usize) {
        if value.is_finite() {
            self.decimal(value, width);
        } else {
            self.field(b"0.00", width);
        }
        self.out.push(b'%');
    }
}
