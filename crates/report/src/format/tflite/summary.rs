//! Upstream's `ProfileSummaryFormatter`s: sections to a report, and reports to a benchmark's file.

use std::io::Write;

use strum::EnumCount;

use super::options::Tables;
use super::summarizer::{self, Section};
use super::{cell, proto, tables};
use crate::Options;
use opmeter_model::{Error, Result};
use opmeter_model::{Phase, Profile};

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount)]
pub enum Style {
    Text,
    Short,
    Csv,
    Proto,
    BenchmarkProto,
}

impl Style {
    const ALL: [Self; Self::COUNT] = [Self::Text, Self::Short, Self::Csv, Self::Proto, Self::BenchmarkProto];

    pub const fn format_name(self) -> &'static str {
        match self {
            Self::Text => "tflite",
            Self::Short => "tflite-short",
            Self::Csv => "tflite-csv",
            Self::Proto => "tflite-proto",
            Self::BenchmarkProto => "tflite-benchmark-proto",
        }
    }

    pub fn named(name: &[u8]) -> Result<Self> {
        Self::ALL.into_iter().find(|style| style.format_name().as_bytes() == name).ok_or_else(|| {
            let (name, known) = (name.escape_ascii(), Self::ALL.map(Self::format_name).join(", "));
            Error::InvalidArgument(format!("format \"{name}\" has no summary options; these have: {known}"))
        })
    }

    /// Upstream's `GetStatSummarizerOptions`.
    pub fn defaults(self) -> Tables {
        Tables {
            show_memory: false,
            show_summary: false,
            format_as_csv: self == Self::Csv,
            ..Tables::default()
        }
    }
}

/// What a formatter turns into one report.
#[derive(Debug)]
pub struct Summary {
    pub style: Style,
    pub tables: Tables,
    pub phase: Phase,
    /// By subject: its subgraphs, then its delegate internals. Never empty.
    pub sections: Vec<Section>,
}

pub fn write(style: Style, profile: &Profile, options: &Options, out: &mut dyn Write) -> Result<()> {
    let (formatter, choices) = (options.summary.formatter.as_ref(), &options.summary.choices);
    let of_host = formatter.map(|host| host.choices(style.defaults())).transpose()?.unwrap_or_default();
    let tables = choices.over(of_host.over(style.defaults()));
    let sections_of = |phase| summarizer::sections(profile, phase, &options.view);
    let report = |phase, mut sections: Vec<Section>| {
        if sections.is_empty() {
            sections.push(Section::empty());
        }
        let summary = Summary { style, tables, phase, sections };
        formatter.map_or_else(|| Ok(summary.built_in_report()), |host| host.report(&summary))
    };

    let (phase, init) = (options.view.phase, sections_of(Phase::Init));
    // Nothing in a protobuf says which message it is, so there the format's name alone decides.
    let as_benchmark = match style {
        Style::Proto => false,
        Style::BenchmarkProto => true,
        _ => choices
            .as_benchmark
            .or(of_host.as_benchmark)
            .unwrap_or(phase == Phase::Steady && !init.is_empty()),
    };
    if !as_benchmark {
        return Ok(out.write_all(&report(phase, sections_of(phase))?)?);
    }
    let init = if init.is_empty() { Vec::new() } else { report(Phase::Init, init)? };
    let steady = report(Phase::Steady, sections_of(Phase::Steady))?;
    if style == Style::BenchmarkProto {
        return Ok(out.write_all(&proto::benchmark(init, steady))?);
    }
    for (heading, report) in [
        ("Profiling Info for Benchmark Initialization:\n", init),
        ("Operator-wise Profiling Info for Regular Benchmark Runs:\n", steady),
    ] {
        if !report.is_empty() {
            out.write_all(&[heading.as_bytes(), &report, b"\n"].concat())?;
        }
    }
    Ok(())
}

impl Summary {
    pub fn built_in_report(&self) -> Vec<u8> {
        // A device is named even when it is alone, or its time would pass for the host's.
        let first = &self.sections[0].subject;
        let has_models =
            !first.device.is_empty() || self.sections.iter().any(|section| section.subject != *first);
        if matches!(self.style, Style::Proto | Style::BenchmarkProto) {
            return proto::model(&self.sections, has_models);
        }
        let mut out = Vec::new();
        for sections in self.sections.chunk_by(|a, b| a.subject == b.subject) {
            if has_models {
                let name = sections[0].subject.name();
                self.heading(&mut out, "", &[b"Model (name: ", name.as_bytes(), b"):"]);
            }
            let has_subgraphs = sections.iter().any(|section| section.graph.is_some_and(|index| index != 0));
            for section in sections {
                self.section(&mut out, section, has_subgraphs);
            }
            if let Some(sampling) = &sections[0].sampling {
                out.extend(format!("Sampled: {sampling}\n\n").bytes());
            }
        }
        out
    }

    fn section(&self, out: &mut Vec<u8>, section: &Section, has_subgraphs: bool) {
        let name = section.name.as_bytes();
        let word: &[u8] = if self.style == Style::Short { b") summary:" } else { b") profile:" };
        let subgraph =
            section.graph.filter(|&index| index != 0).map(|index| format!("Subgraph (index: {index}"));
        match (&subgraph, section.graph) {
            (Some(subgraph), _) => self.heading(out, subgraph, &[b"name: ", name, word]),
            (_, None) => out.extend(b"Delegate internal: \n"),
            _ if has_subgraphs => self.heading(out, "", &[b"Primary graph (name: ", name, word]),
            _ => {}
        }
        if self.style != Style::Short {
            out.extend(tables::full_output(&section.calculator, &self.tables));
        }
        let summary = tables::short_summary(&section.calculator);
        match (&subgraph, summary.split_once('\n')) {
            (Some(subgraph), Some((timings, rest))) => {
                self.heading(out, subgraph, &[b"name: ", name, b") ", timings.as_bytes()]);
                out.extend(rest.bytes());
            }
            _ => out.extend(summary.bytes()),
        }
        out.push(b'\n');
    }

    /// A line that holds a name from the host, after a first cell that may be empty.
    fn heading(&self, out: &mut Vec<u8>, first: &str, parts: &[&[u8]]) {
        let text = parts.concat();
        out.extend(first.bytes());
        match (self.tables.format_as_csv && !cell::is_harmless(&text), first.is_empty()) {
            (true, true) => cell::push_first(out, &text),
            (true, false) => cell::push_name(out, &text),
            (false, true) => out.extend(text),
            (false, false) => out.extend([b", ", &*text].concat()),
        }
        out.push(b'\n');
    }
}
