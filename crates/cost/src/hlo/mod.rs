//! The reader of HLO text, as jax and XLA print it.
//!
//! ```text
//! HloModule name, key=value
//! ENTRY %main {                                      a computation, which becomes a graph
//!   %p = f32[8]{0} parameter(0)                      an instruction, which becomes an op
//!   ROOT %r = f32[8]{0} fusion(%p), calls=%inside    its attributes may name other computations
//! }
//! ```
//!
//! It knows the grammar that all instructions share, and no opcode's own, so an opcode or an attribute
//! that XLA adds later still reads. Attribute values are kept as text, and [`values`] parses the few that
//! a cost depends on when they are needed. A computation may be called before it is defined, so calls are
//! resolved in a last step, `link`. Only an instruction that leaves its shape out needs its opcode's rules,
//! which `inference.rs` has.
//!
//! The text is not trusted. Whatever is stored is first charged to a memory budget, and nesting is
//! limited, so that no file can exhaust the memory or the stack.

pub mod config;
mod inference;
mod instruction;
mod shapes;
mod sources;
#[cfg(test)]
mod tests;
mod text;
pub mod values;

use std::fs::File;
use std::io;
use std::path::Path;

use foldhash::fast::FixedState;

use super::module::{Attributes, Graph, Module};
use super::scanner::{self, Comments, Scanner};
use super::shape::Shape;
use opmeter_model::{Name, Result};
pub use sources::sources;

pub const LARGEST_TEXT: usize = 512 << 20;
/// It covers the text and the module together, and allows about 750,000 instructions. What goes
/// into a vector is charged twice, since the vector may have just doubled.
const MEMORY_BUDGET: usize = 768 << 20;
/// How deep computations and instructions may be written inside an instruction.
const DEEPEST_NESTING: usize = 32;
/// Values such as `0`, `{1}` and `kLoop` repeat, and an analysis finds a shared copy in the cache.
const LONGEST_SHARED_VALUE: usize = 7;

type Table<'a, T> = hashbrown::HashMap<&'a [u8], T, FixedState>;

pub fn read(path: &Path) -> Result<Module> {
    scanner::parse_file(path, LARGEST_TEXT, parse)
}

pub fn read_open(file: io::Result<File>, name: &str) -> Result<Module> {
    scanner::parse_open_file(file, name, LARGEST_TEXT, parse)
}

pub fn parse(text: &[u8]) -> Result<Module> {
    scanner::check_size(text.len() as u64, LARGEST_TEXT)?;
    let mut reader = Reader {
        input: Scanner::new(text, Comments::Slashes),
        module: Module::default(),
        graphs: Table::default(),
        callees: Vec::new(),
        words: Table::default(),
        shapes: Table::default(),
        tables: sources::Tables::default(),
        spent: text.len(),
        depth: 0,
    };
    if reader.is_lone_instruction() {
        return reader.lone_instruction();
    }
    reader.header()?;
    loop {
        reader.tables()?;
        if reader.input.peek().is_none() && !reader.module.graphs.is_empty() {
            return reader.link();
        }
        reader.computation()?;
    }
}

struct Reader<'a> {
    input: Scanner<'a>,
    module: Module,
    graphs: Table<'a, usize>,
    /// Until `link`, an op's calls are positions in this list.
    callees: Vec<Callee<'a>>,
    /// Opcodes, attribute keys, short values and array shapes repeat, and are stored once.
    words: Table<'a, Name>,
    shapes: Table<'a, Shape>,
    tables: sources::Tables<'a>,
    spent: usize,
    depth: usize,
}

#[derive(Clone, Copy)]
enum Callee<'a> {
    /// The place in the text where it is named. It may be defined later.
    Named(Scanner<'a>),
    Inline(usize),
}

/// A computation being read.
#[derive(Default)]
struct Scope<'a> {
    graph: Graph,
    ops: Table<'a, usize>,
    /// The operands of a lone instruction are defined nowhere, so each becomes a parameter.
    makes_parameters: bool,
}

/// A name, without the `%` before it or the colon after it, which are optional.
fn name<'a>(input: &mut Scanner<'a>, what: &str) -> Result<&'a [u8]> {
    input.eat("%");
    let name = input.word(what)?;
    input.eat(":");
    Ok(name)
}

impl<'a> Reader<'a> {
    fn header(&mut self) -> Result<()> {
        let mut ahead = self.input;
        let is_module = ahead.eat_word("module") && (ahead.eat("@") || ahead.eat_word("attributes"));
        if is_module || self.input.rest().starts_with(b"#loc") {
            return Err(self
                .input
                .error("this is MLIR, not HLO; in jax, use lowered.as_text(\"hlo\") or compiled.as_text()"));
        }
        if self.input.eat_word("HloModule") {
            self.module.name = name(&mut self.input, "the module's name")?.into();
            self.module.attributes = self.plain_attributes()?;
        }
        Ok(())
    }

    /// Whether the text is an instruction by itself, such as one from a log.
    fn is_lone_instruction(&self) -> bool {
        let mut ahead = self.input;
        ahead.eat_word("ROOT");
        // A computation's name is followed by a brace or by its signature.
        ahead.peek() == Some(b'(')
            || name(&mut ahead, "").is_ok() && matches!(ahead.peek(), Some(b'=' | b'['))
    }

    fn lone_instruction(mut self) -> Result<Module> {
        let mut scope = Scope { makes_parameters: true, ..Scope::default() };
        if shapes::comes_next(self.input) {
            self.definition(&mut scope, b"")?;
        } else {
            self.instruction(&mut scope)?;
        }
        if self.input.peek().is_some() {
            return Err(self.input.expected("the end of a lone instruction"));
        }
        self.add_graph(scope, "main".into());
        self.link()
    }

    fn computation(&mut self) -> Result<()> {
        let start = self.input;
        let is_entry = self.input.eat_word("ENTRY");
        let name = name(&mut self.input, "a computation")?;
        if self.input.peek() == Some(b'(') {
            // The signature repeats what the parameters and the root say.
            text::group(&mut self.input)?;
            self.input.expect("->")?;
            self.shape(0)?;
        }
        let index = self.body(name.into())?;
        self.plain_attributes()?;
        if self.graphs.insert(name, index).is_some() {
            return Err(start.error(&format!("the computation {} is defined twice", Name::from(name))));
        }
        if is_entry && self.module.marked_entry.replace(index).is_some() {
            return Err(start.error("a second ENTRY computation"));
        }
        Ok(())
    }

    /// Reads instructions in braces as a new graph, and gives its position.
    fn body(&mut self, name: Name) -> Result<usize> {
        self.input.expect("{")?;
        self.spend(2 * size_of::<Graph>() + 160 + name.as_bytes().len())?;
        let mut scope = Scope::default();
        while scope.graph.ops.is_empty() || !self.input.eat("}") {
            self.instruction(&mut scope)?;
        }
        Ok(self.add_graph(scope, name))
    }

    fn add_graph(&mut self, scope: Scope, name: Name) -> usize {
        let mut graph = Graph { name, ..scope.graph };
        graph.ops.shrink_to_fit();
        let parameters = graph.ops.iter().filter(|op| op.opcode() == "parameter");
        graph.arguments = parameters.map(|op| op.result.clone()).collect();
        self.module.graphs.push(graph);
        self.module.graphs.len() - 1
    }

    fn plain_attributes(&mut self) -> Result<Attributes> {
        let mut attributes = Attributes::default();
        while let Some(key) = self.attribute_key()? {
            let value = text::value(&mut self.input)?;
            self.keep(&mut attributes, key, value)?;
        }
        Ok(attributes)
    }

    fn attribute_key(&mut self) -> Result<Option<&'a [u8]>> {
        if !self.input.eat(",") {
            return Ok(None);
        }
        let key = self.input.word("an attribute's name")?;
        self.input.expect("=")?;
        Ok(Some(key))
    }

    fn keep(&mut self, attributes: &mut Attributes, key: &'a [u8], value: &'a [u8]) -> Result<()> {
        self.spend(112 + value.len())?;
        let value = if value.len() <= LONGEST_SHARED_VALUE { self.shared(value)? } else { value.into() };
        attributes.0.push((self.shared(key)?, value));
        Ok(())
    }

    fn shared(&mut self, word: &'a [u8]) -> Result<Name> {
        if let Some(known) = self.words.get(word) {
            return Ok(known.clone());
        }
        self.spend(176 + word.len())?;
        let name = Name::from(word);
        self.words.insert(word, name.clone());
        Ok(name)
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.spent += bytes;
        if self.spent > MEMORY_BUDGET {
            return Err(self
                .input
                .limit(&format!("the module passes the limit of {} MiB in memory", MEMORY_BUDGET >> 20)));
        }
        Ok(())
    }

    fn nested(&mut self, read: impl FnOnce(&mut Self) -> Result<usize>) -> Result<usize> {
        if self.depth == DEEPEST_NESTING {
            return Err(self
                .input
                .limit(&format!("instructions nest deeper than the limit of {DEEPEST_NESTING}")));
        }
        self.depth += 1;
        let index = read(self)?;
        self.depth -= 1;
        Ok(index)
    }

    fn link(mut self) -> Result<Module> {
        let find = |callee| match callee {
            Callee::Inline(index) => Ok(index),
            Callee::Named(place) => {
                let name = name(&mut { place }, "a computation")?;
                let missing = || place.error(&format!("there is no computation {}", Name::from(name)));
                self.graphs.get(name).copied().ok_or_else(missing)
            }
        };
        for graph in &mut self.module.graphs {
            for op in &mut graph.ops {
                for call in &mut op.calls {
                    *call = find(self.callees[*call])?;
                }
                op.list_calls(&mut graph.calls);
            }
        }
        self.module.callees_first()?;
        Ok(self.module)
    }
}
