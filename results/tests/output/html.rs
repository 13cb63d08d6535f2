use std::process::Command;

use linkgauge_results::compare::{self, Order, Side};
use linkgauge_results::render::{Format, html};
use linkgauge_results::{Point, Report};

use crate::made_up::*;

fn compared(sides: Vec<Side>) -> String {
    let mut page = Vec::new();
    html::comparison(&compare::compare(sides, Order::Blocks, 0.03), &mut page).unwrap();
    String::from_utf8(page).unwrap()
}

/// Ten launches of `report`, each point `factor` times as fast, give or take a little.
pub fn side(name: &str, report: &Report, factor: impl Fn(&Point) -> f64) -> Side {
    let launch = |number: usize| {
        let mut report = report.clone();
        for (index, point) in report.points.iter_mut().enumerate() {
            let noise = 1.0 + (((number + 1) * (index + name.len())) as f64 * 1.7).sin() / 100.0;
            let factor = factor(point) * noise;
            let factor = if point.singles.is_some() { factor.recip() } else { factor };
            point.value = point.value.map(|value| value * factor);
            point
                .singles
                .iter_mut()
                .flat_map(|singles| &mut singles.samples)
                .for_each(|time| *time *= factor);
        }
        report
    };
    Side { name: name.into(), launches: (0..10).map(launch).collect() }
}

fn six_configurations() -> String {
    let mut report = default_sweep();
    report.points.extend(["add", "fetch_add", "swap"].map(|op| latency(op, 0.2)));
    let mut broken = report.clone();
    broken.run.environment.insert("UCX_TLS".into(), "sm".into());
    for point in broken.points.iter_mut().filter(|point| point.key.op == "fetch_or") {
        *point = point.clone().failed("wrong data");
    }
    compared(vec![
        side("base", &report, |_| 1.0),
        side("again", &report, |_| 1.0),
        side("double", &report, |_| 2.0),
        side("a tenth", &report, |_| 0.1),
        side("crossing", &report, |point| (point.key.size_bytes as f64 / 4096.0).powf(0.2)),
        side("partly broken", &broken, |_| 1.4),
    ])
}

/// The page's text with its tags taken out.
fn words(page: &str) -> String {
    page.split('<')
        .filter_map(|tagged| Some(tagged.split_once('>')?.1))
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn a_comparison_has_its_verdict_then_plots_then_differences_then_tables() {
    let page = six_configurations();
    let order = [
        "class=\"verdict\"",
        "<svg",
        "What differs",
        "<dt>UCX_TLS</dt>",
        "<h2>double: atomic-bw",
        "wrong data",
    ];
    assert!(order.map(|mark| page.find(mark).unwrap()).is_sorted());
    // Levels and speedups of 13 operations, the same of the latencies in one panel each, 3 histograms.
    assert_eq!(page.matches("role=\"img\"").count(), 13 + 13 + 2 + 3);
    says(&words(&page), "double shared-memory 263 0 0 0 0 a tenth shared-memory 0 263 0 0 0");
    says(&words(&page), "partly broken shared-memory 243 0 0 0 20");
    let doubled = (198..=202).map(|cents| format!(">{:.2}+<", f64::from(cents) / 100.0));
    let grid = page.split("<h2>").find(|part| part.starts_with("double: atomic-bw")).unwrap();
    assert_eq!(doubled.map(|cell| grid.matches(&cell).count()).sum::<usize>(), 260);
}

#[test]
fn pairs_and_routes_are_heat_maps_in_a_comparison_too() {
    let mut report = all_pairs(4, 2, |_, _| 1.0);
    report.points.extend(prefetch(0, 1));
    let page = compared(vec![side("a", &report, |_| 1.0), side("b", &report, |_| 2.0)]);
    assert_eq!(page.matches("darker is slower").count(), 4);
    assert!(page.contains("n heat0\">40.") && page.contains("n heat0\">20."));
}

#[test]
fn a_mark_lies_where_the_axes_say() {
    let points = [(1 << 10, 1.0), (1 << 12, 10.0), (1 << 13, 100.0)];
    let page = rendered(
        &report(points.map(|(size, value)| point("put-bw", "put", size, value)).into()),
        Format::Html,
    );
    let svg = &page[page.find("<svg").unwrap()..page.find("</svg>").unwrap() + 6];
    let svg = roxmltree::Document::parse(svg).unwrap();
    let tick = |label: &str, axis: &str| {
        let text = svg.descendants().find(|node| node.text().map(str::trim) == Some(label));
        text.unwrap().attribute(axis).unwrap()
    };
    let expected = [("1 KiB", "1"), ("4 KiB", "10"), ("8 KiB", "100")]
        .map(|(x, y)| format!("{},{}", tick(x, "x"), tick(y, "y")));
    let lines: Vec<_> =
        svg.descendants().filter_map(|node| node.attribute("points")).map(str::trim).collect();
    assert!(lines.contains(&expected.join(" ").as_str()), "{expected:?} {lines:?}");
}

#[test]
fn chromium_finds_only_text_in_users_words_and_nothing_to_fetch() {
    if Command::new("chromium").arg("--version").output().is_err() {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "chromium is not installed");
        return eprintln!("skipped: chromium is not installed");
    }
    let text = "</title></svg>\"><img src=x><script>1</script>";
    let report = full_of(text);
    let folder = tempfile::tempdir().unwrap();
    let pages = rendered(&report, Format::Html)
        + &compared(vec![side(text, &report, |_| 1.0), side("b", &report, |_| 2.0)]);
    std::fs::write(folder.path().join("page.html"), pages).unwrap();
    let browser = "120 chromium --headless --no-sandbox --disable-gpu --no-first-run --user-data-dir=profile \
        --disable-background-networking --dump-dom page.html";
    let output =
        Command::new("timeout").args(browser.split(' ')).current_dir(&folder).output().unwrap();
    let page = String::from_utf8(output.stdout).unwrap();
    // The browser writes `<` as `&lt;` in text. In an attribute it may not, so those are set aside.
    let outside_attributes: String = page
        .split("aria-label=\"")
        .map(|rest| rest.split_once('"').map_or(rest, |(_, rest)| rest))
        .collect();
    assert!(
        page.contains(
            "<h1>b (10 launches) against &lt;/title&gt;&lt;/svg&gt;\"&gt;&lt;img src=x&gt;"
        ),
        "{page}"
    );
    assert!(page.contains("<polyline"));
    for active in ["<img", "<script", "<link", "<a ", "url("] {
        assert!(!outside_attributes.contains(active), "{active}");
    }
}
