//! Tests that need no server. Each script in `golden/` has its transcript beside it; run with
//! `UPDATE_EXPECT=1` to write them afresh, then read the difference.

use std::cell::RefCell;
use std::io::{self, Write};
use std::path::Path;

use basaltdb_model::{Cell, CellKind, Printable, Row};
use expect_test::{expect, expect_file};
use jiff::tz::{self, TimeZone};

use super::cells::{CellFormat, Converter};
use super::commands;
use super::console::Console;
use super::failure::Result;
use super::input::{Input, Line, Script};
use super::request::Request;
use super::session::{Backend, OnError, Session};
use super::value::Value;

/// Prints each request, less the fields that have their usual value.
struct PrintRequests;

impl Backend for PrintRequests {
    fn serve(&mut self, request: Request, console: &mut Console) -> Result<Value> {
        let usual = [
            r"\w+: (None|false|Unbounded|\{\}|StringBinary|9223372036854775807)",
            r"time_range: TimeRange \{ start: 0, end: 9223372036854775807 \}",
            r#"namespace: "default"|versions: 1\b|rows_per_call: \d+"#,
            "family_offset: 0|families_on_demand: true",
        ];
        let usual = regex::Regex::new(&format!("({})(, )?", usual.join("|"))).unwrap();
        let text = usual.replace_all(&format!("{request:?}"), "").replace(",  }", " }");
        console.line(text.replace(" {  }", ""))?;
        Ok(Value::Nil)
    }
}

/// Collects output, and the input that led to it.
#[derive(Clone, Copy)]
struct Transcript<'a>(&'a RefCell<Vec<u8>>);

impl Write for Transcript<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Echo<'a>(Script<&'a [u8]>, Transcript<'a>);

impl Input for Echo<'_> {
    fn read_line(&mut self, continues: bool) -> anyhow::Result<Line> {
        let line = self.0.read_line(continues)?;
        if let Line::Text(text) = &line {
            writeln!(self.1, "{} {text}", if continues { "*" } else { ">" })?;
        }
        Ok(line)
    }
}

/// The transcript, without times and blank lines, and the exit status.
fn run(script: impl AsRef<[u8]>, on_error: OnError) -> anyhow::Result<(String, u8)> {
    let transcript = RefCell::new(Vec::new());
    let mut input = Echo(Script::new(script.as_ref()), Transcript(&transcript));
    let mut output = Transcript(&transcript);
    let status = Session::new(PrintRequests, &mut output, on_error).run(&mut input, || None)?;
    let text = String::from_utf8(transcript.take())?;
    let is_kept = |line: &&str| {
        !line.starts_with("Took ")
            && !line.starts_with("For usage")
            && !matches!(*line, "\n" | "> \n")
    };
    Ok((text.split_inclusive('\n').filter(is_kept).collect(), status))
}

#[test]
fn golden_scripts_give_their_transcripts_however_they_are_saved() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/shell/golden");
    for name in ["literals", "statements", "mistakes", "reads", "writes", "tables"] {
        let script = std::fs::read_to_string(folder.join(format!("{name}.rb"))).unwrap();
        let clean = run(&script, OnError::Remember).unwrap();
        expect_file![folder.join(format!("{name}.out"))].assert_eq(&clean.0);
        let from_windows = format!("\u{feff}{}", script.trim_end().replace('\n', "\r\n"));
        assert_eq!(run(from_windows, OnError::Remember).unwrap(), clean, "{name}");
    }
}

#[test]
fn every_example_in_the_help_is_accepted() {
    for command in commands::ALL {
        assert!(command.examples().count() > 0, "{}", command.name);
        for example in command.examples() {
            let (transcript, _) = run(example, OnError::Remember).unwrap();
            assert!(!transcript.contains("ERROR"), "{transcript}");
        }
    }
}

#[test]
fn a_failure_decides_the_status_unless_a_person_saw_it() {
    let status = |script, on_error| run(script, on_error).unwrap().1;
    assert_eq!(status("status\n\n", OnError::Stop), 0);
    assert_eq!(status("oops\nstatus\nexit", OnError::Remember), 1);
    assert_eq!(status("oops\nexit 3", OnError::Remember), 3);
    assert_eq!(status("oops\nexit", OnError::Forget), 0);
    assert_eq!(run("oops\nstatus", OnError::Stop).unwrap(), ("> oops\n".into(), 1));
}

#[test]
fn text_in_another_encoding_is_refused() {
    for script in [&b"status\nget 't', '\xE9'"[..], b"status\ns\0t\0"] {
        let error = run(script, OnError::Remember).unwrap_err().to_string();
        assert!(error.starts_with("line 2 is not UTF-8"), "{error}");
    }
}

#[test]
fn endless_nesting_and_growth_are_refused() {
    let brackets = "[".repeat(50_000) + &"]".repeat(50_000);
    let (chain, assignments) = ("a.".repeat(50_000) + "a", "a = ".repeat(50_000) + "1");
    let grown = |step: &str| format!("a = 1; {} nil", step.repeat(100));
    for script in [brackets, chain, assignments, grown("a = [a];"), grown("a = [a, a, a];")] {
        let (transcript, status) = run(script, OnError::Remember).unwrap();
        assert!(status == 1 && transcript.contains("deep."));
    }
}

#[test]
fn a_statement_that_is_cut_short_anywhere_is_not_sent() {
    let statement = "scan('é', {COLUMNS => [\"f:\\u00e9\\x41\", 'g\\''], LIMIT: 0x1_0})";
    assert_eq!(run(statement, OnError::Remember).unwrap().1, 0);
    for (end, _) in statement.char_indices().skip(1) {
        let (transcript, status) = run(&statement[..end], OnError::Remember).unwrap();
        assert!(status == 1 && !transcript.contains("Rows("), "{transcript}");
    }
}

fn printed(width: Option<usize>, print: impl FnOnce(&mut Console) -> Result<()>) -> String {
    let mut output = Vec::new();
    let mut console = Console::new(&mut output);
    console.set_width(width);
    print(&mut console).unwrap();
    String::from_utf8(output).unwrap()
}

const CELL: Cell = Cell {
    row: b"r\xFF",
    family: b"f",
    qualifier: b"q",
    timestamp: 2001,
    kind: CellKind::Put,
    value: "é\\".as_bytes(),
};

/// The expected lines are those of HBase's shell.
#[test]
fn cells_print_as_in_hbase() {
    let times = [1000, 60_000, 253_402_300_800_000, i64::MAX - 1];
    let kinds = [CellKind::DeleteVersion, CellKind::DeleteColumn, CellKind::DeleteFamilyVersion];
    let cells = times.map(|timestamp| Cell { timestamp, ..CELL });
    let row: Row = cells.into_iter().chain(kinds.map(|kind| Cell { kind, ..CELL })).collect();
    let text = printed(None, |console| {
        console.heading("ROW", "COLUMN+CELL")?;
        CellFormat::default().print_scanned(&row, &TimeZone::UTC, console)?;
        let (row, zone) = (Row::from_iter([CELL]), TimeZone::fixed(tz::offset(-5)));
        CellFormat { length_max: Some(20), ..CellFormat::default() }
            .print_got(&row, &zone, console)?;
        let columns = [(("f".into(), "q".into()), Converter::String)].into();
        CellFormat { columns, ..CellFormat::default() }.print_got(&row, &zone, console)
    });
    expect![[r#"
        ROW  COLUMN+CELL
         r\xFF column=f:q, timestamp=1970-01-01T00:00:01, value=\xC3\xA9\x5C
         r\xFF column=f:q, timestamp=1970-01-01T00:01, value=\xC3\xA9\x5C
         r\xFF column=f:q, timestamp=+10000-01-01T00:00, value=\xC3\xA9\x5C
         r\xFF column=f:q, timestamp=+292278994-08-17T07:12:55.806, value=\xC3\xA9\x5C
         r\xFF column=f:q, timestamp=1970-01-01T00:00:02.001, type=Delete
         r\xFF column=f:q, timestamp=1970-01-01T00:00:02.001, type=DeleteColumn
         r\xFF column=f:q, timestamp=1970-01-01T00:00:02.001, type=DeleteFamilyVersion
         f:q timestamp=1969-12-31
         f:q timestamp=1969-12-31T19:00:02.001, value=é\
    "#]]
    .assert_eq(&text);
}

#[test]
fn numbers_are_read_from_the_front_of_a_value_that_is_long_enough() {
    let value = (-4_i64).to_be_bytes();
    let shown =
        [Converter::Long, Converter::Int, Converter::Hex].map(|c| c.convert(&value).unwrap());
    assert_eq!(shown, ["-4", "-1", "fffffffffffffffc"]);
    assert!(Converter::Long.convert(&value[1..]).is_err());
}

#[test]
fn columns_are_padded_and_wrapped_on_a_terminal() {
    let text = printed(Some(32), |console| {
        console.heading("ROW", "COLUMN+CELL")?;
        console.row("a", "column=f:q, value=a long one")?;
        console.row(&Printable(b"a long \0 key").to_string(), "short")?;
        let rows = [vec![String::new(), "a longer key".into()]];
        Ok(console.grid(&[("START_KEY", 10), ("END_KEY", 10)], &rows)?)
    });
    expect![[r#"
        ROW       COLUMN+CELL$
         a        column=f:q, value=a lo$
                  ng one$
         a long \ short$
         x00 key  $
          START_KEY |      END_KEY |$
         ---------- | ------------ |$
                    | a longer key |$
         1 rows$
    "#]]
    .assert_eq(&text.replace('\n', "$\n"));
}
