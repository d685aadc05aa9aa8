//! Headless Chromium, driven through chromedriver's WebDriver protocol on loopback.

use crate::which;
use serde_json::{Value, json};
use std::os::unix::fs::MetadataExt;
use std::process::Command;
use test_support::folder::Folder;
use test_support::lines::Lines;
use test_support::process;

/// The key under which WebDriver gives an element's ID.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

pub struct Browser {
    /// The session's URL.
    session: String,
    _driver: Lines,
    _folder: Folder,
}

fn request(method: &str, url: &str, body: &Value) -> process::Outcome {
    let mut curl = Command::new(which("curl"));
    curl.args(["-sS", "--fail-with-body", "--noproxy", "*", "--json", "@-"]);
    process::run(curl.args(["-X", method, url]), body.to_string().as_bytes())
}

fn post(url: &str, body: Value) -> Value {
    request("POST", url, &body).exits_with(0).json()["value"].take()
}

impl Browser {
    pub fn showing(page: &str) -> Self {
        let folder = Folder::with(&[("page.html", page)]);
        let mut driver = Lines::of(Command::new(which("chromedriver")).arg("--port=0"));
        let started = driver.wait_for("started successfully on port");
        let port = started.trim_end_matches('.').rsplit(' ').next().unwrap();

        let mut arguments = vec![
            "--headless",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--disable-component-update",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            "--window-size=1200,900",
        ];
        let path = folder.path("page.html");
        let is_root = path.metadata().unwrap().uid() == 0;
        arguments.extend(is_root.then_some("--no-sandbox"));
        let options = json!({"binary": which("chromium"), "args": arguments});
        let capabilities = json!({"alwaysMatch": {"goog:chromeOptions": options}});
        let sessions = format!("http://127.0.0.1:{port}/session");
        let session = post(&sessions, json!({"capabilities": capabilities}));

        let browser = Self {
            session: format!("{sessions}/{}", session["sessionId"].as_str().unwrap()),
            _driver: driver,
            _folder: folder,
        };
        browser.post("url", json!({"url": format!("file://{}", path.display())}));
        browser
    }

    fn post(&self, path: &str, body: Value) -> Value {
        post(&format!("{}/{path}", self.session), body)
    }

    fn act_on(&self, selector: &str, action: &str, body: Value) {
        let found = self.post(
            "element",
            json!({"using": "css selector", "value": selector}),
        );
        let id = found[ELEMENT].as_str().unwrap();
        self.post(&format!("element/{id}/{action}"), body);
    }

    pub fn click(&self, selector: &str) {
        self.act_on(selector, "click", json!({}));
    }

    pub fn press_enter_on(&self, selector: &str) {
        self.act_on(selector, "value", json!({"text": "\u{e007}"}));
    }

    /// Selects what the field holds, deletes it, and types the text.
    pub fn type_into(&self, selector: &str, text: &str) {
        let (control, release, backspace) = ('\u{e009}', '\u{e000}', '\u{e003}');
        let keys = format!("{control}a{release}{backspace}{text}");
        self.act_on(selector, "value", json!({"text": keys}));
    }

    /// The value of a JavaScript function for each of these elements that is displayed.
    pub fn of_visible(&self, selector: &str, function: &str) -> Vec<Value> {
        let script = format!(
            "return [...document.querySelectorAll(arguments[0])].filter((one) => one.checkVisibility()).map({function})"
        );
        let values = self.post(
            "execute/sync",
            json!({"script": script, "args": [selector]}),
        );
        serde_json::from_value(values).unwrap()
    }

    pub fn visible_texts(&self, selector: &str) -> Vec<String> {
        let texts = self.of_visible(selector, "(one) => one.textContent");
        serde_json::from_value(texts.into()).unwrap()
    }

    pub fn set_width(&self, width: u32) {
        let screen =
            json!({"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false});
        let command = json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": screen});
        self.post("goog/cdp/execute", command);
    }
}

impl Drop for Browser {
    /// Chromium would outlive its driver.
    fn drop(&mut self) {
        let _ = request("DELETE", &self.session, &json!({}));
    }
}
