//! The small value types: durations, patterns, images, selectors, quantities, lists and webhooks' rules.

use crate::model::{
    ApiRequest, Duration, Glob, Image, Labels, Quantity, Selector, Strings, Webhook,
    WebhookConfiguration, parse,
};
use serde_json::json;

#[test]
fn a_duration_is_read_as_it_is_written() {
    for (text, seconds) in [("0s", 0), ("45s", 45), ("1h30m", 5_400), ("7d1s", 604_801)] {
        assert_eq!(text.parse(), Ok(Duration::seconds(seconds)));
        assert_eq!(Duration::seconds(seconds).to_string(), text);
    }
}

#[test]
fn a_duration_needs_a_unit_and_takes_no_sign() {
    for text in ["", "30", "m", "-5m", "5 m", "1.5h", "500ms"] {
        assert!(text.parse::<Duration>().is_err(), "{text}");
    }
}

#[test]
fn a_pattern_covers_the_whole_name() {
    for (pattern, inside, outside) in [
        ("team", "team", "team-team"),
        ("team-*", "team-", "my-team-a"),
        ("*/ceph", "rook/ceph", "rook/ceph-csi"),
        ("a*a", "aa", "a"),
        ("*-?-*", "mon-é-1", "mon-ab-1"),
        ("", "", "a"),
    ] {
        let glob = Glob::from(pattern.to_string());
        assert!(glob.matches(inside) && !glob.matches(outside), "{pattern}");
    }
}

#[test]
fn an_image_is_split_at_its_port_tag_and_digest() {
    let image = Image::parse("mirror:5000/team/app:v1.2@sha256:abc");
    assert_eq!(
        (image.path(), image.name(), image.tag),
        ("team/app", "app", Some("v1.2"))
    );
    assert_eq!(Image::parse("mirror:5000/app").tag, None);
    assert_eq!(Image::parse("team/app").path(), "team/app");
}

#[test]
fn only_a_dotted_number_is_a_version() {
    let version = |tag: &str| {
        Image::parse(&format!("app:{tag}"))
            .version()
            .map(|v| v.to_string())
    };
    assert_eq!(version("v6.3.0-build.4").as_deref(), Some("6.3.0"));
    assert_eq!(version("22.01").as_deref(), Some("22.1.0"));
    for tag in [
        "latest", "canary", "20240101", "3f2a9c1", "v2", "1.2.x", "1.2.3.4",
    ] {
        assert_eq!(version(tag), None, "{tag}");
    }
}

#[test]
fn every_form_of_a_selector_is_read() {
    let selector = Selector::from_query("a=1, b==2,c!=3,d,!e,f in (4, 5),g notin (6)").unwrap();
    assert_eq!(
        selector.to_query(),
        "a in (1),b in (2),c notin (3),d,!e,f in (4,5),g notin (6)"
    );
    for faulty in ["=1", "a in (1", "a b", "a,,b", "a=1=2"] {
        assert!(Selector::from_query(faulty).is_err(), "{faulty}");
    }
}

#[test]
fn every_notation_of_a_quantity_is_read() {
    let cases = [
        ("2", 2000),
        ("0.5", 500),
        (".5", 500),
        ("100m", 100),
        ("1500u", 2),
        ("1k", 1_000_000),
        ("1e3", 1_000_000),
        ("1.5Ki", 1_536_000),
        ("1E", i64::MAX),
        ("1e999", i64::MAX),
    ];
    for (text, thousandths) in cases {
        assert_eq!(Quantity::parse(text), Some(Quantity(thousandths)), "{text}");
    }
    for text in ["", "Gi", "1GB", "-1", "1.2.3", "${CPU}"] {
        assert_eq!(Quantity::parse(text), None, "{text}");
    }
}

#[test]
fn a_quantity_is_written_in_its_largest_whole_unit() {
    let text = |amount, resource| Quantity::parse(amount).unwrap().text(resource);
    assert_eq!(text("1.5", "cpu"), "1500m");
    assert_eq!(text("1024", "cpu"), "1024");
    assert_eq!(text("1.5Gi", "requests.memory"), "1536Mi");
}

#[test]
fn empty_items_and_separators_survive_packing() {
    let list: Strings = serde_json::from_str(r#"["", "1:é\u0000", null]"#).unwrap();
    assert_eq!(list.iter().collect::<Vec<_>>(), ["", "1:é\0", ""]);
}

#[test]
fn a_long_list_answers_as_a_short_one_does() {
    for length in [0, 5_000] {
        let filler = (0..length).map(|number| number.to_string());
        let list: Strings = filler.clone().chain(["b".into(), "".into()]).collect();
        assert!(list.contains("b") && list.contains("") && !list.contains("bb"));

        let labels: Labels = filler.map(|key| (key, "value")).collect();
        let labels = labels.with("b", "first").with("a", "").with("b", "last");
        assert_eq!(
            ["b", "a", "value", "first", ""].map(|key| labels.get(key)),
            [Some("last"), Some(""), None, None, None]
        );
    }
}

fn webhook_for(group: &str, resource: &str) -> Webhook {
    let rule = json!({"operations": ["*"], "apiGroups": [group], "resources": [resource]});
    let json =
        json!({"webhooks": [{"clientConfig": {"service": {"name": "hook"}}, "rules": [rule]}]});
    let mut configuration: WebhookConfiguration = parse(&json.to_string()).unwrap();
    configuration.webhooks.remove(0)
}

#[test]
fn a_wildcard_takes_in_subresources_only_after_a_slash() {
    let covered_by = |listed: &str| {
        ["pods", "pods/status"].map(|resource| {
            webhook_for("*", listed).has_rule_for(ApiRequest {
                operation: "UPDATE",
                group: "",
                version: "v1",
                resource,
                is_namespaced: true,
            })
        })
    };
    assert_eq!(covered_by("*"), [true, false]);
    assert_eq!(covered_by("*/*"), [true, true]);
    assert_eq!(covered_by("pods/*"), [true, true]);
    assert_eq!(covered_by("*/status"), [false, true]);
    assert_eq!(covered_by("services"), [false, false]);
}

#[test]
fn not_every_group_of_the_kubernetes_project_is_built_in() {
    let is_built_in = |group| webhook_for(group, "things").built_in_resources() == ["things"];
    for group in ["", "*", "apps", "networking.k8s.io"] {
        assert!(is_built_in(group), "{group}");
    }
    for group in ["gateway.networking.k8s.io", "keda.sh"] {
        assert!(!is_built_in(group), "{group}");
    }
}
