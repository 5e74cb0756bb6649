//! Makes the C headers under `include/opmeter/`, one for each topic. `build.rs` includes this file.
//!
//! cbindgen can only write one header, with all constants first and all functions last. So it is run
//! once, over all of `src/ffi`, and its output is cut into declarations. Each goes to the topic
//! that lists the Rust file in which it is defined. A topic's header is laid out for reading:
//!
//! 1. the short type definitions, and a forward declaration of each struct that is not yet known;
//! 2. the functions, in the order of the Rust files;
//! 3. the constants;
//! 4. the structs.

use std::collections::{BTreeSet, HashMap};
use std::error::Error;
use std::fs;
use std::path::Path;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

struct Topic {
    /// The header is `<opmeter/NAME.h>`. Hosts include it by that name, so it can never change, and
    /// neither can a declaration leave it.
    name: &'static str,
    summary: &'static str,
    /// The topics whose headers it includes.
    needs: &'static [&'static str],
    /// Its files under `src/ffi`, without their extension.
    files: &'static [&'static str],
}

/// Each topic comes after those that it needs. `include/opmeter.h` includes them in this order.
const TOPICS: &[Topic] = &[
    Topic {
        name: "base",
        summary: "Statuses, errors, strings and buffers.",
        needs: &[],
        files: &["status", "string", "buffer"],
    },
    Topic {
        name: "record",
        summary: "Contexts, and recording spans, runs and passes in them.",
        needs: &["base"],
        files: &["context", "event", "thread", "run", "pass", "track"],
    },
    Topic {
        name: "telemetry",
        summary: "Recording statuses and settings.",
        needs: &["record"],
        files: &["telemetry"],
    },
    Topic {
        name: "listener",
        summary: "Callbacks that get events as they happen.",
        needs: &["telemetry"],
        files: &["listener"],
    },
    Topic {
        name: "describe",
        summary: "Giving graphs and ops their names, shapes and costs.",
        needs: &["record"],
        files: &["descriptions", "shape"],
    },
    Topic {
        name: "tflite",
        summary: "Attaching to TFLite and LiteRT, by their telemetry table or as a delegate.",
        needs: &["listener"],
        files: &["tflite", "litert/mod"],
    },
    Topic {
        name: "profile",
        summary: "Writing a profile as a report, and loading and merging profiles.",
        needs: &["record"],
        files: &["report/write", "capture/load", "profile", "report/options"],
    },
    Topic {
        name: "tables",
        summary: "Reading a profile's rows, details, runs, telemetry, losses, timeline and open spans.",
        needs: &["profile"],
        files: &["report/tables", "report/rows", "report/timeline"],
    },
    Topic {
        name: "formatter",
        summary: "The options of TFLite's layouts, and formatters of the host's own.",
        needs: &["profile"],
        files: &["formatter/options", "formatter/summary", "formatter/callbacks"],
    },
    Topic {
        name: "diff",
        summary: "Comparing two sets of profiles.",
        needs: &["tables"],
        files: &["capture/diff", "capture/changes"],
    },
    Topic {
        name: "cost",
        summary: "Modules, the analyses that cost them, and maps of measured costs.",
        needs: &["describe", "profile"],
        files: &["cost/module", "cost/op", "cost/analysis", "cost/results", "cost/map"],
    },
    Topic {
        name: "counters",
        summary: "Cycle counters, extra metrics and the machine's peaks.",
        needs: &["profile"],
        files: &["counters/layout", "counters/results"],
    },
    Topic {
        name: "api",
        summary: "The function table, for callers that do not link the library.",
        needs: &["describe", "tflite", "profile"],
        files: &["api"],
    },
];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// A name for an opaque struct, an integer or a callback.
    Alias,
    Function,
    Constant,
    Struct,
}

/// One declaration of cbindgen's output.
struct Declaration {
    kind: Kind,
    name: String,
    comment: String,
    code: String,
}

/// Writes every topic's header into `folder`, in place of whatever was there.
pub fn write_all(folder: &Path) -> Result<()> {
    let mut output = Vec::new();
    cbindgen::Builder::new()
        .with_config(cbindgen::Config::from_file("src/ffi/cbindgen.toml")?)
        .with_src("src/ffi/mod.rs")
        .generate()?
        .write(&mut output);
    let output = String::from_utf8(output)?;
    // cbindgen puts an empty line between declarations, and none inside one.
    let blocks = output.split("\n\n").map(str::trim).filter(|block| !block.is_empty());
    let mut unplaced = blocks.map(Declaration::parse).collect::<Result<Vec<_>>>()?;

    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    fs::create_dir_all(folder)?;
    let mut known_types: HashMap<&str, BTreeSet<String>> = HashMap::new();
    for topic in TOPICS {
        let names = topic.names()?;
        let position = |declaration: &Declaration| names.iter().position(|name| *name == declaration.name);
        let mut own: Vec<_> = unplaced.extract_if(.., |one| position(one).is_some()).collect();
        // Types stay in cbindgen's order, which has each after those that it is made of.
        own.sort_by_key(|one| position(one).filter(|_| matches!(one.kind, Kind::Function | Kind::Constant)));

        let mut known: BTreeSet<_> = topic.needs.iter().flat_map(|need| known_types[need].clone()).collect();
        known.extend(own.iter().filter(|one| one.kind == Kind::Alias).map(|one| one.name.clone()));
        let forward: BTreeSet<_> = own.iter().flat_map(Declaration::structs_named).collect();
        let forward: Vec<_> = forward.difference(&known).cloned().collect();
        fs::write(folder.join(format!("{}.h", topic.name)), topic.header(&own, &forward))?;
        known.extend(own.into_iter().map(|one| one.name).chain(forward));
        known_types.insert(topic.name, known);
    }
    match unplaced.first() {
        Some(one) => Err(format!("add the file that defines {} to a topic in {}", one.name, file!()).into()),
        None => Ok(()),
    }
}

impl Topic {
    /// The names of the public items in its files, in the order of their definitions.
    fn names(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for file in self.files {
            let source = fs::read_to_string(format!("src/ffi/{file}.rs"))?;
            let items = source.lines().filter(|line| line.starts_with("pub "));
            names.extend(items.filter_map(first_name_of_ours));
        }
        Ok(names)
    }

    fn header(&self, own: &[Declaration], forward: &[String]) -> String {
        let Self { name, summary, .. } = self;
        let guard = format!("OPMETER_{}_H", name.to_uppercase());
        // In quotes, since a host may include opmeter.h by its path, with no folder to search.
        let includes: String = match self.needs {
            [] => "#include <stddef.h>\n#include <stdint.h>\n".into(),
            needs => needs.iter().map(|need| format!("#include \"{need}.h\"\n")).collect(),
        };
        let mut body: String = forward.iter().map(|name| format!("struct {name};\n")).collect();
        if !body.is_empty() {
            body = format!("\n/* Named here, and defined further down or in another header. */\n{body}");
        }
        for kind in [Kind::Alias, Kind::Function, Kind::Constant, Kind::Struct] {
            for Declaration { comment, code, .. } in own.iter().filter(|one| one.kind == kind) {
                body += &format!("\n{comment}{code}\n");
            }
        }
        format!(
            "\
/*
 * {summary}
 * The rules at the top of <opmeter.h> hold for every function here.
 * SPDX-License-Identifier: Apache-2.0
 * Generated from src/ffi: change the source, then run `make header`.
 */
#ifndef {guard}
#define {guard}

{includes}
#ifdef __cplusplus
extern \"C\" {{
#endif
{}
#ifdef __cplusplus
}}
#endif

#endif
",
            with_short_comments_on_one_line(&body)
        )
    }
}

impl Declaration {
    fn parse(block: &str) -> Result<Self> {
        let Some((comment, code)) = block.split_once("*/\n").filter(|_| block.starts_with("/**")) else {
            return Err(format!("this needs a doc comment: {block}").into());
        };
        let kind = match code.lines().next().unwrap_or_default() {
            line if line.starts_with("#define") => Kind::Constant,
            line if line.ends_with('{') => Kind::Struct,
            line if line.starts_with("typedef") => Kind::Alias,
            _ => Kind::Function,
        };
        // A result type may come before the name of a function or of a callback type.
        let name = match (kind, code.split_once('(')) {
            (Kind::Function, Some((start, _))) => words(start).last().map(str::to_owned),
            (Kind::Alias, Some((_, rest))) => first_name_of_ours(rest),
            _ => first_name_of_ours(code),
        };
        let name = name.ok_or_else(|| format!("this declares no name of ours: {code}"))?;
        Ok(Self { kind, name, comment: format!("{comment}*/\n"), code: code.to_owned() })
    }

    /// Each NAME that its code mentions as `struct NAME`. A struct need not be declared before itself.
    fn structs_named(&self) -> Vec<String> {
        let is_code = |line: &&str| !line.trim_start().starts_with(['/', '*']);
        let words: Vec<_> = self.code.lines().filter(is_code).flat_map(words).collect();
        let pairs = words.windows(2).filter(|pair| pair[0] == "struct" && pair[1] != self.name);
        pairs.map(|pair| pair[1].to_owned()).collect()
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}

fn first_name_of_ours(text: &str) -> Option<String> {
    words(text).find(|word| word.starts_with("opmeter_") || word.starts_with("OPMETER_")).map(str::to_owned)
}

/// cbindgen spends three lines on a comment of one.
fn with_short_comments_on_one_line(text: &str) -> String {
    let lines: Vec<_> = text.lines().collect();
    let (mut rest, mut shortened) = (lines.as_slice(), String::new());
    loop {
        rest = match rest {
            [open, only, close, rest @ ..] if open.trim() == "/**" && close.trim() == "*/" => {
                shortened += &format!("{open}{} */\n", only.trim_start().trim_start_matches('*'));
                rest
            }
            [line, rest @ ..] => {
                shortened += &format!("{line}\n");
                rest
            }
            [] => return shortened,
        };
    }
}
