//! Writes the rows as HTML. Every text passes through [`escape`], since row keys are anyone's.

use super::{Heading, Row, Section, Shape};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
/// By node. Red is left for what has gone wrong.
const HUES: [u16; 7] = [212, 135, 42, 280, 178, 320, 80];

const KEY: &str = r#"<span><i class="starting"></i>starting</span>
<span><i class="paused"></i>paused</span> <span><i class="down"></i>down</span>
<span><i class="fault"></i>fault</span> <span><i class="leaderless"></i>no leader</span>
<span><i class="stale n0"></i>deposed, unaware</span> <span><i class="split"></i>split</span>"#;

pub fn write(
    heading: &Heading,
    sections: &[Section],
    node_count: usize,
    end: f64,
    dropped_count: usize,
) -> String {
    let (verdict, replay) = (escape(heading.verdict), escape(heading.replay_command));
    let (class, mut about) = match heading.outcome {
        Ok(description) => ("passed", format!("<p>{}</p>", escape(description))),
        Err(failure) => {
            let evidence = failure.evidence().map(escape);
            let folded =
                |it| format!("<details><summary>Evidence</summary><pre>{it}</pre></details>");
            ("failed", evidence.map(folded).unwrap_or_default())
        }
    };
    if dropped_count > 0 {
        about +=
            &format!("<p>The log was too long: its last {dropped_count} events are left out.</p>");
    }
    let node_key = |node| format!(r#"<span><i class="n{node}"></i>node{node}</span> "#);
    let node_keys: String = (0..node_count).map(node_key).collect();
    let colour = |node| format!(".n{node} {{ --hue: {}; }}\n", HUES[node % HUES.len()]);
    let colours: String = (0..node_count).map(colour).collect();
    let chart: String = sections.iter().map(section).collect();
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>{verdict}</title>
<style>{STYLE}{colours}</style>
<header class="{class}"><h1>{verdict}</h1>{about}<p><code>{replay}</code></p></header>
<nav>
<button id="whole">Whole run</button> <button id="failure" hidden>The failure</button>
<button id="out" aria-label="Zoom out">&minus;</button> <button id="in" aria-label="Zoom in">+</button>
<span class="hint">Drag to pan, Ctrl+wheel or double-click to zoom</span>
<span class="key">{node_keys}{KEY}</span>
</nav>
<main id="view"><div id="chart" data-end="{end}" style="--end:{end}">
<div class="row axis"><div class="label">simulated seconds</div><div class="track" id="axis"></div></div>
{chart}<div id="guide" hidden></div><div id="cursor"></div>
</div></main>
<div id="tip" hidden></div>
<script type="module">{SCRIPT}</script>
</html>
"#
    )
}

fn section(Section { title, rows }: &Section) -> String {
    let rows: String = rows.iter().map(row).collect();
    format!("<details open><summary><span>{}</span></summary>\n{rows}</details>\n", escape(title))
}

fn row(Row { class, label, shapes }: &Row) -> String {
    let (label, shapes) = (escape(label), shapes.iter().map(shape).collect::<String>());
    let label = format!(r#"<div class="label" data-tip="{label}">{label}</div>"#);
    format!("<div class=\"row {class}\">{label}<div class=\"track\">{shapes}</div></div>\n")
}

fn shape(Shape { start, end, class, label, detail }: &Shape) -> String {
    let (form, times) = match end {
        Some(end) => ("span", format!("--from:{start:.6};--to:{end:.6}")),
        None => ("mark", format!("--from:{start:.6}")),
    };
    let label = if label.is_empty() { String::new() } else { format!("<b>{}</b>", escape(label)) };
    format!(
        r#"<i class="{form} {class}" style="{times}" data-tip="{}">{label}</i>"#,
        escape(detail)
    )
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
