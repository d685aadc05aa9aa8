//! Who refused a dry run. The API server tells that only in the words of its message.

use crate::store::Refusal;
use crate::store::left_out::LEFT_OUT;
use itertools::Itertools;
use regex::Regex;
use serde_json::Value;
use std::sync::LazyLock;

const BY_USER: &str = include_str!("../../../policies/admission-by-user.txt");
const LONGEST_WORDS: usize = 400;
/// A shorter value is more likely to be a word of the message.
const SHORTEST_HIDDEN: usize = 6;
/// The fields under which an object may hold credentials.
const PRIVATE: [&str; 7] = [
    "annotations",
    "args",
    "binaryData",
    "command",
    "data",
    "stringData",
    "value",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Judge {
    /// A webhook that could not be called, or that takes no dry runs.
    SilentWebhook,
    Webhook,
    Policy,
    PodSecurity,
    /// The user may not make the request.
    Authorizer,
    Quota,
    /// It names an object that does not exist.
    Missing,
    /// It has a field that its type lacks.
    Schema,
    /// It cannot be read as its type. A server-side apply is stricter about that than other writes.
    Malformed,
    Validation,
    /// Any other of the API server's plugins.
    Other,
}

/// The first that matches decides. Webhooks and policies come first, since their own words can be anything.
static PATTERNS: LazyLock<Vec<(Judge, Regex)>> = LazyLock::new(|| {
    let patterns = [
        (
            Judge::Webhook,
            r#"^admission webhook "(?<name>[^"]*)" denied the request(: (?<words>.*))?"#,
        ),
        (
            Judge::SilentWebhook,
            r#"^admission webhook "(?<name>[^"]*)" does not support dry run"#,
        ),
        (
            Judge::SilentWebhook,
            r#"^Internal error occurred: failed calling webhook "(?<name>[^"]*)""#,
        ),
        (
            Judge::Policy,
            r"ValidatingAdmissionPolicy '(?<name>[^']*)'.*? denied request: (?<words>.*)",
        ),
        (
            Judge::PodSecurity,
            r#"is forbidden: violates PodSecurity "(?<name>[^"]*)": (?<words>.*)"#,
        ),
        (
            Judge::Authorizer,
            r#"is forbidden: [Uu]ser ".*" (cannot |.*is attempting to grant)"#,
        ),
        (
            Judge::Quota,
            r"is forbidden: (?<words>(exceeded quota|failed quota|status unknown for quota|insufficient quota).*)",
        ),
        (
            Judge::Missing,
            r"(?<words>no PriorityClass with name (?<name>\S+) was found)",
        ),
        (
            Judge::Missing,
            r#"(?<words>[\w.]+ "(?<name>[^"]*)" not found)$"#,
        ),
        (
            Judge::Schema,
            r"(?<words>\S+: field not declared in schema)",
        ),
        (
            Judge::Malformed,
            r"(^failed to (create typed patch|convert new) object \(.*?\)|cannot be handled as a \w+):? (?<words>[^{&]*)",
        ),
        (
            Judge::Validation,
            r"is invalid: \[?(?<words>(?<name>[\w.\[\]]*).*?)\]?$",
        ),
    ];
    let compile = |(judge, pattern)| Some((judge, Regex::new(pattern).ok()?));
    patterns.into_iter().filter_map(compile).collect()
});

/// Validation quotes what it refuses, be that a whole pod template.
static QUOTED_VALUE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"(Invalid|Unsupported|Duplicate) value: ("(\\.|[^"\\])*"|[^\s"]*[{\[].*[}\]])"#)
        .ok()
});

/// The API server's refusal of one object.
#[derive(Clone, Debug)]
pub struct Denial {
    pub judge: Judge,
    /// Of the webhook, the policy, the level, the missing object or the invalid field.
    pub name: String,
    words: String,
}

/// Whether a cluster that serves these API versions changes a pod by who creates it.
pub fn changes_pods_by_user(versions: &[String]) -> bool {
    let is_served = |group| {
        versions
            .iter()
            .any(|version| version.split('/').next() == Some(group))
    };
    BY_USER.lines().any(is_served)
}

/// Whether a ValidatingAdmissionPolicy can tell one user from another.
pub fn reads_the_user(policy: &Value) -> bool {
    let spec = policy["spec"].to_string();
    spec.contains("userInfo") || spec.contains("authorizer")
}

impl Denial {
    /// `None` if the status is a failure of the server, and no judgement of the object that was `sent`.
    pub fn read(code: u16, message: &str, sent: &Value) -> Option<Self> {
        // A message that is too long would be cut in the middle of a value, so they are hidden first.
        let hidden = |words: &str| cut_short(&without_values(words, sent));
        let line = message.split_whitespace().join(" ");
        let mut patterns = PATTERNS.iter();
        let found = patterns.find_map(|(judge, pattern)| Some((*judge, pattern.captures(&line)?)));
        let Some((judge, parts)) = found else {
            let words = line
                .split_once("is forbidden: ")
                .map_or(&*line, |(_, words)| words);
            return matches!(code, 400 | 403 | 422).then(|| Self {
                judge: Judge::Other,
                name: String::new(),
                words: hidden(words),
            });
        };
        let part = |name| parts.name(name).map_or("", |part| part.as_str());
        // A policy can quote a Secret's data decoded.
        let is_withheld =
            sent["kind"] == "Secret" && matches!(judge, Judge::Webhook | Judge::Policy);
        Some(Self {
            judge,
            name: part("name").into(),
            words: match judge {
                _ if is_withheld => String::new(),
                Judge::PodSecurity | Judge::Missing => part("words").into(),
                _ => hidden(part("words")),
            },
        })
    }

    pub fn is_about_an_immutable_field(&self) -> bool {
        let signs = ["immutable", "may not change", "updates to statefulset spec"];
        self.judge == Judge::Validation && signs.iter().any(|sign| self.words.contains(sign))
    }

    /// `is_certain` says that it would be the same for whoever really makes the request.
    pub fn into_refusal(self, is_certain: bool) -> Refusal {
        let Self { judge, name, words } = self;
        let server = || Refusal::SERVER.to_string();
        let (by, reason) = match judge {
            Judge::Webhook => (format!("webhook {name}"), String::new()),
            Judge::Policy => (format!("ValidatingAdmissionPolicy {name}"), String::new()),
            Judge::PodSecurity => (format!("Pod Security {name}"), names_of_checks(&words)),
            Judge::Missing => (server(), words.clone()),
            Judge::Validation => (server(), format!("{name} is invalid")),
            _ => (server(), String::new()),
        };
        let mut help = match judge {
            Judge::Webhook | Judge::Policy => format!("Change it as {by} asks, or exempt it there"),
            Judge::PodSecurity => {
                "Bring its pods within that level, or lower pod-security.kubernetes.io/enforce on its namespace".into()
            }
            Judge::Missing => format!("Create {name} first"),
            _ => "Mend what the API server refuses".into(),
        };
        if !is_certain
            && matches!(
                judge,
                Judge::Webhook | Judge::Policy | Judge::PodSecurity | Judge::Other
            )
        {
            help += ". The answer may depend on who asks";
        }
        Refusal {
            by,
            reason,
            words: cut_short(&words),
            help,
            is_certain,
        }
    }
}

/// Pod Security follows each check's name with details in brackets.
fn names_of_checks(words: &str) -> String {
    let checks = words
        .split("), ")
        .filter_map(|check| Some(check.split_once(" (")?.0));
    checks.filter(|check| !check.contains('"')).join(", ")
}

fn cut_short(words: &str) -> String {
    match words.len() > LONGEST_WORDS {
        true => format!("{}...", &words[..words.floor_char_boundary(LONGEST_WORDS)]),
        false => words.into(),
    }
}

fn without_values(words: &str, sent: &Value) -> String {
    let mut words = match &*QUOTED_VALUE {
        Some(quoted) => quoted.replace_all(words, "$1 value").into_owned(),
        None => words.into(),
    };
    // A pod's refused update comes with a diff of its spec.
    if let Some((before, _)) = words
        .split_once("@@ ")
        .or(words.split_once(" core.PodSpec{"))
    {
        words = before.into();
    }
    let mut values = Vec::new();
    collect_private(sent, false, &mut values);
    values.sort_by_key(|value| std::cmp::Reverse(value.len()));
    for value in values.iter().filter(|value| value.len() >= SHORTEST_HIDDEN) {
        words = words.replace(value, LEFT_OUT);
    }
    words
}

fn collect_private(value: &Value, is_private: bool, found: &mut Vec<String>) {
    match value {
        Value::String(text) if is_private => {
            let text = text.split_whitespace().join(" ");
            found.extend(text.split_once('=').map(|(_, value)| value.into()));
            found.push(text);
        }
        Value::Array(items) => {
            for item in items {
                collect_private(item, is_private, found);
            }
        }
        Value::Object(fields) => {
            for (field, inner) in fields {
                collect_private(
                    inner,
                    is_private || PRIVATE.contains(&field.as_str()),
                    found,
                );
            }
        }
        _ => {}
    }
}
