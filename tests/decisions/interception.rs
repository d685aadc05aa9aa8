//! Which webhooks the API server calls for a request.

use keelhold::internals::kubernetes::Interception::{self, Maybe, No, Yes};
use keelhold::internals::kubernetes::PodRequest::{self, *};
use keelhold::internals::kubernetes::{PodOutline, Write, intercepts_pod, intercepts_write};
use keelhold::internals::model::{self, Kind, Source, Webhook, WebhookConfiguration, Workload};
use keelhold::internals::store::{Inventory, Origin};
use serde_json::{Value, json};
use test_support::objects::{Object, deployment, object, pod_webhook, service, workload};

const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";
const INJECTED: &str = "keelhold.dev/injected";
/// What a snapshot has in place of a text that it leaves out.
const LEFT_OUT: &str = "$(...)";

/// The namespace `team` with the label `tier: gold`, and the Service `a` with the label `role: front`.
fn inventory() -> Inventory {
    let mut inventory = Inventory::new(Origin::Cluster);
    for (source, namespace, object) in [
        (
            Source::Namespaces,
            "",
            object("v1", "Namespace", "team").label("tier", "gold"),
        ),
        (
            Source::Services,
            "team",
            service("a").label("role", "front"),
        ),
    ] {
        let parsed = source.parse(&object.to_string()).unwrap();
        inventory.set(source, namespace, object.name(), Some(parsed));
    }
    inventory
}

/// A webhook on everything, changed by `patch`.
fn webhook(patch: Value) -> Webhook {
    let patch = Object(rule(json!({}))).with(patch).0;
    let configuration: WebhookConfiguration =
        model::parse(&pod_webhook("hook", patch).to_string()).unwrap();
    configuration.webhooks[0].clone()
}

fn rule(patch: Value) -> Value {
    let all = json!({"operations": ["*"], "apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*/*"]});
    json!({"rules": [Object(all).with(patch).0]})
}

fn conditions(expressions: &[&str]) -> Value {
    let conditions = expressions.iter().map(|text| json!({"expression": text}));
    json!({"matchConditions": conditions.collect::<Value>()})
}

fn requiring(selector: &str, key: &str, operator: &str, values: &[&str]) -> Value {
    json!({selector: {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}})
}

fn for_pod_of(kind: Kind, namespace: &str, request: PodRequest, patch: Value) -> Interception {
    let json = workload(kind.name(), "a").metadata(json!({"namespace": namespace}));
    let workload = Workload::parse(kind, &json.to_string()).unwrap();
    intercepts_pod(
        &webhook(patch),
        request,
        PodOutline::of(&workload),
        &inventory(),
    )
}

fn for_pod(request: PodRequest, patch: Value) -> Interception {
    for_pod_of(Kind::Deployment, "team", request, patch)
}

fn for_write(namespace: &str, new: &Object, old: Option<&Object>, patch: Value) -> Interception {
    let kind = new.0["kind"].as_str().unwrap();
    let write = Write {
        api_version: new.0["apiVersion"].as_str().unwrap(),
        kind,
        plural: &format!("{}s", kind.to_lowercase()),
        namespace,
        object: &new.0,
        old_object: old.map(|old| &old.0),
    };
    intercepts_write(&webhook(patch), &write, &inventory())
}

#[test]
fn a_rule_has_a_scope_and_versions() {
    let old_version = || rule(json!({"apiVersions": ["v1beta1"]}));
    let scoped = |scope| rule(json!({"scope": scope}));
    assert_eq!(for_pod(Create, old_version()), No);
    assert_eq!(for_pod(Create, scoped("Cluster")), No);
    assert_eq!(for_pod(Bind, scoped("Namespaced")), Yes);

    let widget = object("example.com/v1", "Widget", "a");
    let exact = Object(old_version()).with(json!({"matchPolicy": "Exact"}));
    assert_eq!(for_write("team", &widget, None, old_version()), Maybe);
    assert_eq!(for_write("team", &widget, None, exact.0), No);
    assert_eq!(for_write("team", &deployment("a"), None, old_version()), No);
    assert_eq!(for_write("", &widget, None, scoped("Cluster")), Yes);
    assert_eq!(for_write("", &widget, None, scoped("Namespaced")), No);

    let updates = || rule(json!({"operations": ["UPDATE"]}));
    assert_eq!(for_write("team", &widget, None, updates()), No);
    assert_eq!(for_write("team", &widget, Some(&widget), updates()), Yes);
    assert_eq!(
        for_write("", &pod_webhook("a", json!({})), None, json!({})),
        No
    );
}

#[test]
fn of_a_namespace_that_was_not_read_only_the_name_decides() {
    for (key, operator, value, read, unread) in [
        ("tier", "In", "gold", Yes, Maybe),
        ("tier", "NotIn", "gold", No, Maybe),
        (NAMESPACE_NAME, "In", "team", Yes, No),
        (NAMESPACE_NAME, "NotIn", "team", No, Yes),
    ] {
        let selector = requiring("namespaceSelector", key, operator, &[value]);
        let answers = ["team", "unread"]
            .map(|namespace| for_pod_of(Kind::Deployment, namespace, Create, selector.clone()));
        assert_eq!(answers, [read, unread], "{selector}");
    }
}

#[test]
fn a_namespace_is_selected_by_its_own_labels_and_other_cluster_scoped_objects_always() {
    let gold = || requiring("namespaceSelector", "tier", "In", &["gold"]);
    let named = requiring("namespaceSelector", NAMESPACE_NAME, "In", &["new"]);
    let new = object("v1", "Namespace", "new");
    assert_eq!(for_write("", &new, None, gold()), No);
    assert_eq!(for_write("", &new, None, named), Yes);
    assert_eq!(for_write("", &new.label("tier", "gold"), None, gold()), Yes);
    assert_eq!(for_write("", &object("v1", "Node", "a"), None, gold()), Yes);
}

#[test]
fn an_object_selector_reads_the_labels_of_what_is_sent() {
    let selector = |key, operator, values| requiring("objectSelector", key, operator, values);
    let requests = [Create, Delete, Bind, Evict, IssueToken, UpdateEndpoints];
    for (selector, expected) in [
        (selector("app", "In", &["a"]), [Yes, Yes, No, No, No, No]),
        (
            selector("app", "NotIn", &["a"]),
            [No, No, Yes, Yes, Yes, Yes],
        ),
        (selector("role", "Exists", &[]), [No, No, No, No, No, Yes]),
        (
            selector("pod-template-hash", "Exists", &[]),
            [Yes, Yes, No, No, No, No],
        ),
        (
            selector("pod-template-hash", "In", &["x"]),
            [Maybe, Maybe, No, No, No, No],
        ),
    ] {
        let answers = requests.map(|request| for_pod(request, selector.clone()));
        assert_eq!(answers, expected, "{selector}");
    }
    let (plain, labelled) = (deployment("a"), deployment("a").label("role", "front"));
    let update = |new, old| for_write("team", new, Some(old), selector("role", "Exists", &[]));
    assert_eq!(update(&plain, &labelled), Yes);
    assert_eq!(update(&labelled, &plain), Yes);
    assert_eq!(update(&plain, &plain), No);
}

#[test]
fn conditions_see_the_request_as_its_sender_makes_it() {
    let by = |name| format!("request.userInfo.username == 'system:{name}'");
    for (kind, account) in [
        (Kind::Deployment, "replicaset"),
        (Kind::StatefulSet, "statefulset"),
        (Kind::DaemonSet, "daemon-set"),
    ] {
        let user = by(format!("serviceaccount:kube-system:{account}-controller"));
        assert_eq!(for_pod_of(kind, "team", Create, conditions(&[&user])), Yes);
    }
    let by_node = "'system:nodes' in request.userInfo.groups";
    for (request, expression, expected) in [
        (Bind, by("kube-scheduler".into()).as_str(), Yes),
        (
            Bind,
            "request.subResource == 'binding' && object.kind == 'Binding'",
            Yes,
        ),
        (Bind, "has(object.metadata.labels)", No),
        (Create, by_node, No),
        (UpdateStatus, by_node, Yes),
        (Delete, by_node, Maybe),
        (Evict, by_node, Maybe),
        (
            Evict,
            "request.kind.group == 'policy' && request.name.startsWith('a-')",
            Yes,
        ),
        (IssueToken, "request.name == 'default'", Yes),
        (
            Create,
            "oldObject == null && object.metadata.labels.app == 'a'",
            Yes,
        ),
        (
            Delete,
            "object == null && oldObject.metadata.labels.app == 'a'",
            Yes,
        ),
        (
            Create,
            "object.metadata.ownerReferences.exists(owner, owner.kind == 'DaemonSet')",
            No,
        ),
        (
            Create,
            "has(request.subResource) || has(object.spec.hostNetwork)",
            No,
        ),
        (Create, "has(object.spec.volumes)", Maybe),
        (
            Create,
            "object.metadata.?annotations[?'skip'].hasValue()",
            Maybe,
        ),
        (Create, "'team' in request.userInfo.extra", Maybe),
    ] {
        assert_eq!(
            for_pod(request, conditions(&[expression])),
            expected,
            "{expression}"
        );
    }
}

#[test]
fn one_false_condition_outweighs_any_that_cannot_be_evaluated() {
    let unknown = "authorizer.group('').resource('pods').check('get').allowed()";
    assert_eq!(for_pod(Create, conditions(&[unknown, "true"])), Maybe);
    assert_eq!(for_pod(Create, conditions(&[unknown, "false"])), No);
}

#[test]
fn a_default_or_what_a_snapshot_left_out_is_not_taken_for_absent() {
    let saved = deployment("a").args(&[&format!("--password={LEFT_OUT}")]);
    for (expression, expected) in [
        (
            "object.metadata.name == 'a' && !has(oldObject.metadata.deletionTimestamp)",
            Yes,
        ),
        ("has(object.spec.revisionHistoryLimit)", Maybe),
        ("oldObject.spec.template == object.spec.template", Maybe),
        (
            "'--password=a' in oldObject.spec.template.spec.containers[0].args",
            Maybe,
        ),
        (
            "'--other' in oldObject.spec.template.spec.containers[0].args",
            No,
        ),
        ("request.userInfo.username == 'admin'", Maybe),
    ] {
        let answer = for_write(
            "team",
            &deployment("a"),
            Some(&saved),
            conditions(&[expression]),
        );
        assert_eq!(answer, expected, "{expression}");
    }
}

#[test]
fn the_conditions_of_keelholds_own_chart_are_evaluated() {
    let never_refused = "request.userInfo.username in \
        ['system:kube-controller-manager', 'system:serviceaccount:kube-system:deployment-controller'] \
        || oldObject != null && has(oldObject.metadata.deletionTimestamp) \
        || request.kind.kind == 'Scale' && object.?spec.?replicas.orValue(0) >= oldObject.?spec.?replicas.orValue(0)";
    let drops_flag = "oldObject.metadata.?annotations[?'keelhold.dev/injected'].hasValue() \
        && !has(oldObject.metadata.deletionTimestamp) \
        && (oldObject.spec.template.spec.?containers.orValue([]) + oldObject.spec.template.spec.?initContainers.orValue([])) \
        .exists(before, [oldObject.metadata.annotations['keelhold.dev/injected'].split(',') \
        .filter(entry, entry.startsWith(before.name + '=')).map(entry, entry.substring(size(before.name) + 1))] \
        .exists(flags, size(flags) > 0 && flags[0] in before.?args.orValue([]) \
        && !(object.spec.template.spec.?containers.orValue([]) + object.spec.template.spec.?initContainers.orValue([])) \
        .exists(after, after.name == before.name && (after.?command.orValue([]) + after.?args.orValue([])) \
        .exists(word, word.split('=')[0] == flags[0].split('=')[0]))))";
    let (plain, electing) = (deployment("a"), deployment("a").args(&["--elect=true"]));
    let injected = deployment("a")
        .args(&[LEFT_OUT, "--elect"])
        .annotation(INJECTED, "main=--elect");
    let ending = deployment("a").metadata(json!({"deletionTimestamp": "2030-01-01T00:00:00Z"}));
    for (condition, new, old, expected) in [
        (never_refused, &plain, None, No),
        (never_refused, &plain, Some(&plain), No),
        (never_refused, &plain, Some(&ending), Yes),
        (drops_flag, &plain, Some(&plain), No),
        (drops_flag, &plain, Some(&injected), Yes),
        (drops_flag, &electing, Some(&injected), No),
    ] {
        assert_eq!(
            for_write("team", new, old, conditions(&[condition])),
            expected,
            "{condition} {new}"
        );
    }
}
