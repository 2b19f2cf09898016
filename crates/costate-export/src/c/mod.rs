//! C99.

use costate_autodiff::Unary;

use crate::description::{Description, Field};
use crate::listing::{Arguments, Language, LayerCall, Listing};
use crate::template::{lines, mentions};
use crate::{File, vectors};

const SAMPLE_COMMENT: &str = "\
/* Like the step, which gives the mean, but draws the commands. Supply fresh random numbers each time:
   one standard normal number for each control, and one number uniform in [0, 1). */";
const SAMPLE_SIGNATURE: &str = "\
void ${name}_sample(${name}_memory *memory, const float *state, const float *reference,
    const float *normal, float uniform, float *control)";
const SAMPLE_TEST: &str = "\
if (call == 2) ${name}_sample(memory, row + STATE, row + REFERENCE, row + NORMAL, row[UNIFORM], control);
        else ";

/// The source, the header and the test vectors.
pub fn print(description: &Description<'_>) -> Vec<File> {
    let (name, summary) = (description.name, lines(" * ", description.summary()));
    vec![
        File::new(format!("{name}.c"), source(description, &summary)),
        File::new(format!("{name}.h"), header(description, &summary)),
        File::new(format!("{name}_test.c"), test(description)),
    ]
}

fn header(description: &Description<'_>, summary: &str) -> String {
    let declare = |Field { name, comment, length, .. }: &Field| {
        format!("float {name}{}; /* {comment} */", length.map(|length| format!("[{length}]")).unwrap_or_default())
    };
    let unchecked = if description.passed { "" } else { "#define ${NAME}_UNCHECKED 1\n" };
    let sample = description.program.sample().map(|_| format!("\n{SAMPLE_COMMENT}\n{SAMPLE_SIGNATURE};\n"));
    description.fill(
        include_str!("header.h.in"),
        &[
            ("summary", summary),
            ("dt", &number(description.controller.dt as f32)),
            ("unchecked", &description.fill(unchecked, &[])),
            ("fields", &lines("    ", description.fields.iter().map(declare))),
            ("sample", &description.fill(&sample.unwrap_or_default(), &[])),
        ],
    )
}

fn source(description: &Description<'_>, summary: &str) -> String {
    let Listing { private, step, sample } = Listing::new(&C { name: description.name }, description);
    let clear = |learnt_too: bool| {
        let statement = |Field { name, length, .. }: &Field| match length {
            Some(length) => format!("for (long i = 0; i < {length}; i++) memory->{name}[i] = 0.0f;"),
            None => format!("memory->{name} = 0.0f;"),
        };
        let fields = description.fields.iter().filter(|field| learnt_too || !field.learnt);
        body(&["memory"], &lines("    ", fields.map(statement)))
    };
    let sample = sample.map(|statements| {
        let body = body(&["state", "reference", "normal", "uniform"], &lines("    ", statements));
        format!("\n{} {{\n{body}\n}}\n", description.fill(SAMPLE_SIGNATURE, &[]))
    });
    description.fill(
        include_str!("source.c.in"),
        &[
            ("summary", summary),
            ("private", &private),
            ("init", &clear(true)),
            ("restart", &clear(false)),
            ("step", &body(&["state", "reference"], &lines("    ", step))),
            ("sample", &sample.unwrap_or_default()),
        ],
    )
}

fn test(description: &Description<'_>) -> String {
    let rows = vectors::table(description.controller, false, number, ['{', '}']);
    let sample = description.fill(description.program.sample().map_or("", |_| SAMPLE_TEST), &[]);
    description.fill(include_str!("test.c.in"), &[("rows", &rows), ("sample", &sample)])
}

/// A function's statements, followed by a mention of each parameter that they leave unused.
fn body(parameters: &[&str], statements: &str) -> String {
    let unused = parameters.iter().filter(|parameter| !mentions(statements, parameter));
    let body = unused.fold(statements.to_owned(), |body, parameter| body + &format!("\n    (void){parameter};"));
    body.trim_start_matches('\n').to_owned()
}

fn number(value: f32) -> String {
    match value {
        f32::INFINITY => "INFINITY".to_owned(),
        f32::NEG_INFINITY => "-INFINITY".to_owned(),
        _ if value.is_nan() => "NAN".to_owned(),
        _ => format!("{value:?}f"),
    }
}

struct C<'a> {
    name: &'a str,
}

impl Language for C<'_> {
    const HELPERS: &'static str = include_str!("helpers.c.in");
    const MEMORY: &'static str = "memory->";

    fn number(&self, value: f32) -> String {
        number(value)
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
        format!("static const float {name}[{length}] = {{\n{lines}\n}};\n\n")
    }

    fn define(&self, name: &str, value: &str) -> String {
        format!("const float {name} = {value};")
    }

    fn layer(&self, LayerCall { name, table, blocks, columns, arguments, squashed }: &LayerCall<'_>) -> Vec<String> {
        let arguments = match arguments {
            Arguments::Array(array) => array.clone(),
            Arguments::List(list) => format!("(const float[]){{{list}}}"),
        };
        let mut statements = vec![
            format!("float {name}[4 * {blocks}];"),
            format!("dense({table}, {arguments}, {columns}, {name}, {blocks});"),
        ];
        statements.extend(squashed.then(|| format!("squash_blocks({name}, {blocks});")));
        statements
    }

    fn part(&self, name: &str, statements: &str, _: usize, alone: bool) -> String {
        let (attribute, body) = (if alone { "" } else { "NOT_INLINED " }, body(&["memory", "work"], statements));
        let parameters = format!("{}_memory *restrict memory, float *restrict work", self.name);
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
