//! C99.

mod integer;
mod syntax;

use costate_autodiff::Unary;

use self::syntax::{FLASH, body, cleared, number};
use crate::description::{Description, Field};
use crate::listing::{Arguments, Language, LayerCall, Listing};
use crate::template::lines;
use crate::tracking::{self, Dialect};
use crate::{File, vectors};

const SAMPLE_COMMENT: &str = "\
/* Like the step, which gives the mean, but draws the commands. Supply fresh random numbers each time:
   one standard normal number for each control, and one number uniform in [0, 1). */";
const SAMPLE_SIGNATURE: &str = "\
void ${name}_sample(${name}_memory *memory, const float *state, const float *reference,
    const float *normal, float uniform, float *control)";
/// By bits, since a compiler may have been told that all numbers are finite.
const REFUSE_NON_FINITE: &str = "\
for (int i = 0; i < ${NAME}_CONTROLS; i++) {
        const union { float value; uint32_t bits; } given = {applied[i]};
        if ((given.bits & 0x7f800000u) == 0x7f800000u) { return; }
    }";
const SAMPLE_TEST: &str = "\
if (call == 2) ${name}_sample(memory, row + STATE, row + REFERENCE, row + NORMAL, row[UNIFORM], control);
        else ";

/// The source, the header and the test vectors.
pub fn print(description: &Description<'_>) -> Vec<File> {
    let (name, summary) = (description.name, lines(" * ", description.summary()));
    let (source, test) = match &description.controller.fixed {
        Some(fixed) => (integer::source(description, fixed, &summary), integer::test(description, fixed)),
        None => (source(description, &summary), test(description)),
    };
    let test = description.fill(include_str!("test.c.in"), &[("flash", FLASH), ("test", &test)]);
    vec![
        File::new(format!("{name}.c"), source),
        File::new(format!("{name}.h"), header(description, &summary)),
        File::new(format!("{name}_test.c"), test),
    ]
}

fn header(description: &Description<'_>, summary: &str) -> String {
    let fixed = description.controller.fixed.as_ref();
    let kind = fixed.map_or("float", |_| "int32_t");
    let declare = |Field { name, comment, length, .. }: &Field| {
        format!("{kind} {name}{}; /* {comment} */", length.map(|length| format!("[{length}]")).unwrap_or_default())
    };
    let unchecked = if description.passed { "" } else { "#define ${NAME}_UNCHECKED 1\n" };
    let sample = description.program.sample().map(|_| format!("\n{SAMPLE_COMMENT}\n{SAMPLE_SIGNATURE};\n"));
    description.fill(
        include_str!("header.h.in"),
        &[
            ("summary", summary),
            ("dt", &number(description.controller.dt as f32)),
            ("integers", &fixed.map(|fixed| integer::declarations(description, fixed)).unwrap_or_default()),
            ("unchecked", &description.fill(unchecked, &[])),
            ("fields", &lines("    ", description.fields.iter().map(declare))),
            ("sample", &description.fill(&sample.unwrap_or_default(), &[])),
        ],
    )
}

fn source(description: &Description<'_>, summary: &str) -> String {
    let Listing { private, step, sample } = Listing::new(&C { name: description.name }, description);
    let sample = sample.map(|statements| {
        let body = body(&["state", "reference", "normal", "uniform"], &lines("    ", statements));
        format!("\n{} {{\n{body}\n}}\n", description.fill(SAMPLE_SIGNATURE, &[]))
    });
    let mut track = tracking::statements(description, &Dialect { memory: C::MEMORY, declare: "float", number });
    if !track.is_empty() {
        track.insert(0, description.fill(REFUSE_NON_FINITE, &[]));
    }
    description.fill(
        include_str!("source.c.in"),
        &[
            ("track", &body(&["memory", "applied"], &lines("    ", track))),
            ("summary", summary),
            ("flash", FLASH),
            ("private", &private),
            ("init", &cleared(description, true, "0.0f")),
            ("restart", &cleared(description, false, "0.0f")),
            ("step", &body(&["state", "reference"], &lines("    ", step))),
            ("sample", &sample.unwrap_or_default()),
        ],
    )
}

fn test(description: &Description<'_>) -> String {
    let rows = vectors::table(description.controller, false, number, ['{', '}']);
    let sample = description.fill(description.program.sample().map_or("", |_| SAMPLE_TEST), &[]);
    description.fill(include_str!("float_test.c.in"), &[("rows", &rows), ("sample", &sample)])
}

struct C<'a> {
    name: &'a str,
}

impl Language for C<'_> {
    const HELPERS: &'static str = include_str!("helpers.c.in");
    const MEMORY: &'static str = "memory->";
    const WARY: &'static str = "_by_bits";

    fn number(&self, value: f32) -> String {
        number(value)
    }

    /// A compiler that is told that all numbers are finite may drop any statement that names `INFINITY` or `NAN`.
    fn operand(&self, value: f32) -> String {
        if value.is_finite() { number(value) } else { format!("from_bits({:#010x}u)", value.to_bits()) }
    }

    fn function(&self, function: Unary) -> String {
        match function {
            Unary::Ln => "logf".to_owned(),
            Unary::Abs => "fabsf".to_owned(),
            Unary::Squash => "squash".to_owned(),
            _ => format!("{function:?}f").to_lowercase(),
        }
    }

    fn table_name(&self, kind: &str, number: usize) -> String {
        format!("{kind}{number}")
    }

    fn table(&self, name: &str, length: usize, lines: &str) -> String {
        format!("static const float {name}[{length}] IN_FLASH = {{\n{lines}\n}};\n\n")
    }

    fn read(&self, element: &str) -> String {
        format!("READ_FLOAT({element})")
    }

    fn define(&self, name: &str, value: &str) -> String {
        format!("const float {name} = {value};")
    }

    fn layer(&self, LayerCall { name, table, blocks, columns, arguments, squashed }: &LayerCall<'_>) -> Vec<String> {
        let (mut statements, arguments) = match arguments {
            Arguments::Array(array) => (Vec::new(), array.clone()),
            Arguments::List(list) => {
                (vec![format!("const float {name}_in[{columns}] = {{{list}}};")], format!("{name}_in"))
            }
        };
        statements.push(format!("float {name}[{}];", 4 * blocks));
        let pairs = blocks / 2;
        statements
            .extend((pairs > 0).then(|| format!("dense_pairs({table}, {arguments}, {columns}, {name}, {pairs});")));
        if blocks % 2 == 1 {
            let (row, first) = (8 * pairs, 8 * pairs * (columns + 1));
            statements.push(format!("dense_block(&{table}[{first}], {arguments}, {columns}, &{name}[{row}]);"));
        }
        statements.extend(squashed.then(|| format!("squash_blocks({name}, {blocks});")));
        statements
    }

    fn part(&self, name: &str, statements: &str, _: usize, alone: bool) -> String {
        let (attribute, body) = (if alone { "" } else { "NOT_INLINED " }, body(&["memory", "work"], statements));
        let parameters = format!("{}_memory *memory, float *work", self.name);
        format!("{attribute}static void {name}({parameters}) {{\n{body}\n}}\n\n")
    }

    fn call(&self, part: &str) -> String {
        format!("{part}(memory, work);")
    }

    fn work(&self, slots: usize) -> String {
        format!("float work[{slots}];")
    }

    fn finish(&self, commands: Vec<String>) -> Vec<String> {
        commands.iter().enumerate().map(|(index, command)| format!("control[{index}] = {command};")).collect()
    }
}
