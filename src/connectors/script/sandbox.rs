//! Running a user's transform in QuickJS, with no I/O and with bounds on time and memory.

use std::{cell::Cell, rc::Rc, time::Duration};

use nix::time::{ClockId, clock_gettime};
use rquickjs::{CatchResultExt, CaughtError, Coerced, Context, Ctx, Function, Module, Runtime, Value};

use super::{FILE_NAME, helpers};

const MAX_MEMORY_MIB: usize = 64;
const MAX_STACK_BYTES: usize = 512 << 10;
/// Of the processor's time, so that a busy machine fails no record.
const MAX_TIME: Duration = Duration::from_millis(250);
const MAX_OUTPUT_BYTES: usize = 1 << 20;
const MAX_ERROR_CHARS: usize = 500;
/// So that a transform that never ends cannot hold a worker for hours.
const MAX_OVERRUNS: usize = 100;

const CALLER: &str = "(transform, context) => {
    if (typeof transform !== 'function') throw new TypeError('write `export default function transform(raw, context) {...}`');
    return raw => {
        const made = transform(raw, context);
        if (made instanceof Promise) throw new TypeError('a transform cannot be async');
        return JSON.stringify(made == null ? [] : Array.isArray(made) ? made : [made]);
    };
}";

/// The engine looks at it every few thousand steps, so a quick record never reads the clock.
#[derive(Default)]
struct Stopwatch {
    started: Cell<Option<Duration>>,
    expired: Cell<bool>,
}

impl Stopwatch {
    fn has_expired(&self) -> bool {
        let now = clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map_or(Duration::ZERO, Duration::from);
        let started = self.started.get().unwrap_or(now);
        self.started.set(Some(started));
        self.expired.set(now - started > MAX_TIME);
        self.expired.get()
    }

    fn reset(&self) {
        self.started.set(None);
        self.expired.set(false);
    }
}

enum Failure {
    Threw(String),
    OutOfTime,
    OutOfMemory,
}

impl Failure {
    fn of(error: CaughtError<'_>, stopwatch: &Stopwatch) -> Self {
        let text = match error {
            _ if stopwatch.expired.get() => return Self::OutOfTime,
            CaughtError::Error(rquickjs::Error::Allocation) => return Self::OutOfMemory,
            // With no memory left for an error, the engine throws null.
            CaughtError::Value(value) if value.is_null() => return Self::OutOfMemory,
            CaughtError::Error(error) => error.to_string(),
            CaughtError::Value(value) => value.get::<Coerced<String>>().map(|text| text.0).unwrap_or_default(),
            CaughtError::Exception(error) => {
                let stack = error.stack().unwrap_or_default();
                let place = stack.find(FILE_NAME).and_then(|start| stack[start..].split([')', '\n']).next());
                format!("{}: {}", place.unwrap_or(FILE_NAME), error.message().unwrap_or_default())
            }
        };
        if text.ends_with("out of memory") { Self::OutOfMemory } else { Self::Threw(text) }
    }

    fn describe(self) -> String {
        match self {
            Self::Threw(text) => text.chars().take(MAX_ERROR_CHARS).collect(),
            Self::OutOfTime => format!("the transform ran for more than {} ms", MAX_TIME.as_millis()),
            Self::OutOfMemory => format!("the transform took more than {MAX_MEMORY_MIB} MiB"),
        }
    }
}

/// Gives `take` each record's index, and its events as a JSON array or its error. Fails if the script does not load,
/// and stops if `take` fails.
pub fn run(
    script: &str,
    context: &str,
    records: &[&str],
    mut take: impl FnMut(usize, Result<String, String>) -> Result<(), String>,
) -> Result<(), String> {
    let mut next = 0;
    for _ in 0..MAX_OVERRUNS {
        // An engine that overran is not used again.
        with_engine(script, context, |call| {
            let first = next;
            while let Some(record) = records.get(next) {
                let made = call(record);
                let overran = matches!(made, Err(Failure::OutOfTime | Failure::OutOfMemory));
                // The memory may be held by what earlier records left, so this one gets a new engine.
                if !matches!(made, Err(Failure::OutOfMemory)) || next == first {
                    take(next, made.map_err(Failure::describe))?;
                    next += 1;
                }
                if overran {
                    break;
                }
            }
            Ok(())
        })?;
        if next == records.len() {
            break;
        }
    }
    let untried = || format!("not tried, since the transform overran its limits {MAX_OVERRUNS} times before it");
    (next..records.len()).try_for_each(|index| take(index, Err(untried())))
}

fn with_engine(
    script: &str,
    context: &str,
    work: impl FnOnce(&dyn Fn(&str) -> Result<String, Failure>) -> Result<(), String>,
) -> Result<(), String> {
    let (runtime, stopwatch) = (Runtime::new().map_err(|error| error.to_string())?, Rc::new(Stopwatch::default()));
    runtime.set_memory_limit(MAX_MEMORY_MIB << 20);
    runtime.set_max_stack_size(MAX_STACK_BYTES);
    let watched = stopwatch.clone();
    runtime.set_interrupt_handler(Some(Box::new(move || watched.has_expired())));
    Context::full(&runtime).map_err(|error| error.to_string())?.with(|ctx| {
        let caller =
            load(&ctx, script, context).catch(&ctx).map_err(|error| Failure::of(error, &stopwatch).describe())?;
        work(&|record| {
            stopwatch.reset();
            let made = ctx.json_parse(&*with_exact_numbers(record)).and_then(|raw| caller.call::<_, String>((raw,)));
            match made.catch(&ctx).map_err(|error| Failure::of(error, &stopwatch))? {
                made if made.len() > MAX_OUTPUT_BYTES => Err(Failure::Threw("its events take more than 1 MiB".into())),
                made => Ok(made),
            }
        })
    })
}

fn load<'js>(ctx: &Ctx<'js>, script: &str, context: &str) -> rquickjs::Result<Function<'js>> {
    helpers::install(ctx)?;
    let caller: Function = ctx.eval(CALLER)?;
    let (module, evaluation) = Module::declare(ctx.clone(), FILE_NAME, script)?.eval()?;
    evaluation.finish::<()>()?;
    caller.call((module.get::<_, Value>("default")?, ctx.json_parse(context)?))
}

/// Quotes the numbers that have more digits than a JavaScript number keeps.
fn with_exact_numbers(json: &str) -> std::borrow::Cow<'_, str> {
    const SAFE_DIGITS: usize = 15;
    let (bytes, mut quoted, mut copied, mut at) = (json.as_bytes(), String::new(), 0, 0);
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        if byte == b'"' {
            while let Some(&inner) = bytes.get(at).filter(|&&inner| inner != b'"') {
                at += 1 + usize::from(inner == b'\\');
            }
            at += 1;
        } else if byte == b'-' || byte.is_ascii_digit() {
            at += bytes[at..].iter().take_while(|byte| byte.is_ascii_digit() || b"+-.eE".contains(byte)).count();
            if bytes[start..at].iter().filter(|byte| byte.is_ascii_digit()).count() > SAFE_DIGITS {
                quoted.extend([&json[copied..start], "\"", &json[start..at], "\""]);
                copied = at;
            }
        }
    }
    if copied == 0 { json.into() } else { (quoted + &json[copied..]).into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outputs(body: &str, records: &[&str]) -> Vec<String> {
        let mut all = Vec::new();
        let script = format!("const kept = []; export default raw => {{ {body} }}");
        run(&script, "{}", records, |_, made| {
            all.push(made.unwrap_or_else(|error| error));
            Ok(())
        })
        .unwrap();
        all
    }

    #[test]
    fn long_numbers_arrive_as_text() {
        let record = r#"{"a":9007199254740993,"b\"":"12345678901234567","c":-12.5}"#;
        assert_eq!(
            outputs("return raw", &[record]),
            [r#"[{"a":"9007199254740993","b\"":"12345678901234567","c":-12.5}]"#]
        );
    }

    #[test]
    fn no_way_of_overrunning_escapes_or_harms_the_next_record() {
        let bodies = [
            ("for (;;) try { for (;;); } catch {}", "250 ms"),
            ("/(a+)+$/.test('a'.repeat(60) + 'b')", "250 ms"),
            ("for (;;) kept.push('x'.repeat(1e6) + kept.length)", "64 MiB"),
            ("new Uint8Array(2 ** 30)", "64 MiB"),
            ("(function down() { down() })()", "stack"),
            ("fetch('x')", "fetch is not defined"),
            ("throw 'plain'", "plain"),
        ];
        for (body, cause) in bodies {
            let made = outputs(&format!("if (raw) {{ {body} }}"), &["false", "true", "false"]);
            assert!(made[1].contains(cause) && made[0] == "[]" && made[2] == "[]", "{body}: {made:?}");
        }
        assert_eq!(outputs("kept.push(new Uint8Array(3e7))", &["1"; 5]), ["[]"; 5]);
    }

    #[test]
    fn helpers_are_exact() {
        let calls = "const h = habilitalo; return [h.amount('$ 1.234,50', ','), h.amount(12.5), h.fromMinorUnits(-1999, 'usd'), \
                     h.negate('5'), h.sum('0.1', '0.2'), h.date('31/03/2026', '%d/%m/%Y'), \
                     h.localDate('2026-03-01T02:00:00Z', 'America/Santiago'), h.localDate(0, 'UTC')]";
        let expected = r#"["1234.50","12.5","-19.99","-5","0.3","2026-03-31","2026-02-28","1970-01-01"]"#;
        assert_eq!(outputs(calls, &["1"]), [expected]);
    }
}
