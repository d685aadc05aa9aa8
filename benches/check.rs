//! `keelhold check` on many workloads with their budgets, all in one namespace and one file,
//! and `keelhold fix` on one `List` in which every workload needs a flag and a budget.
//!
//! `check` prints JSON, and its figure is the median of three runs. It reads a file's documents on all cores.
//!
//! With `BENCH_DIVISOR=10`, every input is a tenth of its size.

use serde_json::json;
use test_support::bench::manifests;
use test_support::bench::measure::{Measurement, measure};
use test_support::objects;

/// Ten times the input may cost this many times the CPU.
const STEEPEST_GROWTH: f64 = 15.0;
/// For `fix` on a `List` of 40,000 workloads, which takes 21 MB as YAML.
const MOST_MEBIBYTES: f64 = 500.0;

fn main() {
    let divisor = std::env::var("BENCH_DIVISOR").map_or(1, |text| text.parse().unwrap());
    check(divisor);
    fix(divisor);
}

fn check(divisor: usize) {
    let pair = [
        manifests::csi_controller("NAME", 0).replicas(2),
        objects::budget("NAME", "NAME", json!({"maxUnavailable": 1})),
    ];
    let template: String = pair
        .iter()
        .map(|object| format!("---\n{}", serde_saphyr::to_string(&object.0).unwrap()))
        .collect();
    println!("| workloads | input | time | peak memory |\n|---|---|---|---|");
    for count in [2_500, 5_000, 10_000, 20_000].map(|count| count / divisor) {
        let input: String = (0..count)
            .map(|index| template.replace("NAME", &format!("app-{index}")))
            .collect();
        let run = measure(&["check", "-o", "json"], &input);
        let summary = &run.outcome.json()["summary"];
        assert_eq!(summary["workloads"], count);
        assert_eq!(summary["audit"], count);
        println!(
            "| {count} | {} MiB | {:.2} s | {:.0} MiB |",
            input.len() >> 20,
            run.seconds,
            run.peak_mebibytes
        );
    }
}

fn fix(divisor: usize) {
    let (small, large) = (4_000 / divisor, 40_000 / divisor);
    println!(
        "\n| `fix` on one `List` | CPU for {small} | CPU for {large} | growth | peak memory |"
    );
    println!("|---|---|---|---|---|");
    for format in ["YAML", "JSON"] {
        let [first, second] = [small, large].map(|count| fix_list(format, count));
        let growth = second.cpu_seconds / first.cpu_seconds;
        println!(
            "| {format} | {:.2} s | {:.2} s | {growth:.1} times | {:.0} MiB |",
            first.cpu_seconds, second.cpu_seconds, second.peak_mebibytes
        );
        assert!(
            growth <= STEEPEST_GROWTH,
            "the cost of `fix` grows faster than its input"
        );
        assert!(
            second.peak_mebibytes < MOST_MEBIBYTES,
            "`fix` needs too much memory"
        );
    }
}

fn fix_list(format: &str, count: usize) -> Measurement {
    let workload = |index| {
        objects::deployment(&format!("app-{index}"))
            .replicas(2)
            .electable()
    };
    let access = objects::lease_access("default", &["get", "create", "update"]);
    let list = objects::list(&(0..count).map(workload).chain(access).collect::<Vec<_>>()).0;
    let input = match format {
        "YAML" => serde_saphyr::to_string(&list).unwrap(),
        _ => list.to_string(),
    };
    let run = measure(&["fix"], &input);
    let added = |text: &str| run.outcome.stdout.matches(text).count() - input.matches(text).count();
    assert_eq!(added("--leader-elect"), count);
    assert_eq!(added("PodDisruptionBudget"), count);
    run
}
