//! Regular expressions. The answers are those of `java.util.regex`.

use basaltdb_model::{Charset, Regex, Result};

use crate::regex::Searcher;
use crate::work::{Allowance, Work};

fn finds(regex: &Regex, text: impl AsRef<[u8]>) -> Result<bool> {
    Searcher::new(regex, &mut Allowance::default())?.finds(text.as_ref(), &mut Work::default())
}

/// A pattern, a text in which it is found, and one in which it is not.
const CASES: &[(&str, &str, &str)] = &[
    (".hello.", "\nhello\n", "hello"),
    ("(?-s)a.b", "a\tb", "a\u{85}b"),
    ("a$", "a\r\n", "a\n\n"),
    (r"\r$", "\r", "\r\n"),
    ("(?d)a$", "a\n", "a\r"),
    ("(?m)^$", "a\n\nb", "a\n"),
    (r"\Aa\z", "a", "a\n"),
    (r"\d\w\s", "1_ ", "١é\u{a0}"),
    (r"(?U)\d\w\s", "١é\u{a0}", "1- "),
    (r"\bé\B", " éa", "aéa"),
    ("(?i)straße", "STRAßE", "STRASSE"),
    ("(?i)é", "é", "É"),
    ("(?iu)[à-é]", "É", "E"),
    ("(?i)[^a]", "b", "A"),
    ("a(?i:b)c", "aBc", "aBC"),
    ("(a(?i)b)c", "aBc", "aBC"),
    (r"\Qa.b\E+\Q(", "a.bb(", "axb("),
    (r"[\Q^]\E]", "]", "a"),
    ("(?x) a [b c] # a comment\n \\  d", "ac d", "a  d"),
    ("^[a-z&&[^aeiou]]+$", "xyz", "xez"),
    ("^[]a-]+$", "]-a", "b"),
    (r"^[\w-.]+$", "a-.", "/"),
    (r"\p{Lu}\p{IsGreek}\P{Alpha}", "Éλé", "Éλe"),
    (r"\x41\u00e9\x{1F600}\uD83D\uDE00\0101\cA", "Aé😀😀A\u{1}", "A"),
    (r"^a\Rb\h\v$", "a\r\nb\t\u{b}", "a\n\nb\t\u{b}"),
    (r"\R{2}", "\r\n\n", "\r\n"),
    ("^(ab){2,3}$", "ababab", "ab"),
    ("^a*+a|b", "b", "aaa"),
    ("^(?>a*?)ab", "ab", "aab"),
    ("^(a*)*b", "aab", "aa"),
    (r"^(a|ab)(c?)\1\2$", "abcabc", "abcac"),
    (r"(?i)(?<x>a)\k<x>", "aA", "ab"),
    (r"(a)?b\1", "aba", "b"),
    (r"(a)\11", "aa1", "aa"),
    (r"(?=(a+))a*b\1", "aaba", "aab"),
    ("(?<=a|bc)d(?!e)", "bcd", "cd ade"),
    ("(?<!a{1,2})b", "cb", "aab"),
];

#[test]
fn patterns_mean_what_they_do_in_java() {
    for &(pattern, found, not_found) in CASES {
        let regex = Regex::new(pattern);
        assert_eq!(
            (finds(&regex, found), finds(&regex, not_found)),
            (Ok(true), Ok(false)),
            "{pattern}"
        );
    }
    let literal = Regex { flags: Regex::LITERAL | Regex::CASE_INSENSITIVE, ..Regex::new(r"A.\E") };
    assert_eq!((finds(&literal, r"a.\e"), finds(&literal, r"ab\e")), (Ok(true), Ok(false)));
}

#[test]
fn bytes_are_decoded_by_the_charset() {
    let text = b"\xC3\xA9\xFF\xED\xA0\x80";
    for (charset, pattern) in [
        (Charset::Utf8, r"^é\uFFFD{2}$"),
        (Charset::Latin1, r"^\xC3\xA9\xFF...$"),
        (Charset::Ascii, r"^\uFFFD{6}$"),
    ] {
        assert_eq!(finds(&Regex { charset, ..Regex::new(pattern) }, text), Ok(true), "{pattern}");
    }
}

#[test]
fn what_is_malformed_or_cannot_be_matched_faithfully_is_refused() {
    let malformed = r"( ) [ [] a** a{2,1} a{ \ \y \x4 [b-a] (?z) \k<x> (?<a>)(?<a>) (a{999}){999}";
    let unsupported = r"\X \N{DIGIT} \b{g} (?c) \p{InGreek} \p{javaLetter} \uD83D (?<=a*) [&&a]";
    let deep = ["(", "["].map(|bracket| bracket.repeat(10_000)).join(" ");
    for pattern in [malformed, unsupported, &deep].iter().flat_map(|it| it.split(' ')) {
        let error = finds(&Regex::new(pattern), "").expect_err(pattern).to_string();
        assert_eq!(
            error.contains("not support"),
            unsupported.split(' ').any(|it| it == pattern),
            "{error}"
        );
    }
}

#[test]
fn a_search_is_linear_or_is_cut_off() {
    let text = "a".repeat(20_000);
    for pattern in ["(a*)*b", "(a|aa)+$b", ".*.*.*b"] {
        let mut work = Work::default();
        let searcher = Searcher::new(&Regex::new(pattern), &mut Allowance::default()).unwrap();
        assert_eq!(searcher.finds(text.as_bytes(), &mut work), Ok(false));
        assert!(work.in_cells() < 2 * text.len(), "{pattern}");
    }
    let error = finds(&Regex::new(r"(a*)*\1b"), &text[..50]).unwrap_err();
    assert!(error.to_string().contains("steps"), "{error}");
}

#[test]
fn a_run_of_one_class_matches_as_any_other_loop_does() {
    let compile = |it: &str| Searcher::new(&Regex::new(it), &mut Allowance::default()).unwrap();
    let patterns = r"^a*ab$ ^.*b.*ba$ a*b.*c ^(a*b?)*c ^(?>.*b)a ^a*+a ^(.*)b\1$ ^(?=(.*)b)\1bc
        (?!.*c)b.*\b ^(?:.*b){2}$ (?<=(?=a*b).)a ^(?:a*|b)*?c$";
    for pattern in patterns.split_whitespace() {
        let general = pattern.replace(".*", "(?:.{1})*").replace("a*", "(?:a{1})*");
        let searchers = [compile(pattern), compile(&general)];
        for (length, number) in (0..=6).flat_map(|it| (0..3usize.pow(it)).map(move |n| (it, n))) {
            let text: Vec<_> = (0..length).map(|it| b"abc"[number / 3usize.pow(it) % 3]).collect();
            let [run, general] =
                searchers.each_ref().map(|it| it.finds(&text, &mut Work::default()));
            assert_eq!(run, general, "{pattern} in {text:?}");
        }
    }
}

#[test]
fn plain_patterns_read_long_values() {
    assert_eq!(finds(&Regex::new("^.*$"), "x".repeat(8 << 20)), Ok(true));
    let both = |pattern, length| finds(&Regex::new(pattern), "x".repeat(length));
    assert_eq!(both("(?=.*foo)(?=.*bar)", 7 << 10), Ok(false));
    assert_eq!(both("^(?=.*foo)(?=.*bar)", 1 << 20), Ok(false));
}

/// Measuring the body anew for each copy would take billions of steps.
#[test]
fn a_body_that_is_never_written_out_is_measured_once() {
    let body = format!("(?:{}){{0}}", "a".repeat(60_000));
    for pattern in [format!("(?={body}){{60000}}"), format!("(?:(?:{body})*){{60000}}")] {
        assert_eq!(finds(&Regex::new(pattern), ""), Ok(true));
    }
}

#[test]
fn intersections_are_charged_and_limits_are_named() {
    let refusal = |pattern: String| finds(&Regex::new(pattern), "").unwrap_err().to_string();
    assert!(refusal(format!(r"[\p{{L}}{}]", "&&[^a]".repeat(1000))).contains("250000 parts"));
    let nested = |depth| "(".repeat(depth) + &")".repeat(depth);
    assert_eq!(finds(&Regex::new(nested(64)), ""), Ok(true));
    assert!(refusal(nested(65)).contains("over 64 deep"));
}
