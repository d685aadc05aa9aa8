//! Requests without kubectl, which hides headers and repeats some requests in silence.

use super::{GATEWAY, Lab, Namespace, object};

impl Lab {
    /// A file with the admin's client certificate and its key.
    pub fn admin_certificate(&self) -> String {
        static WRITING: std::sync::Mutex<()> = std::sync::Mutex::new(());
        let _turn = WRITING.lock().unwrap_or_else(|error| error.into_inner());
        let path = self.folder().join("files/admin.pem");
        if !path.exists() {
            let pem = "kubectl config view --raw -o json | jq -r '.users[0].user[] | @base64d'";
            self.file("admin.pem", &self.sh(pem).succeeds());
        }
        path.display().to_string()
    }

    /// The start of a curl command that acts as the cluster's admin, with a body of this type.
    pub fn curl(&self, content_type: &str) -> String {
        format!(
            "curl -sS --cacert {}/pki/root-ca.crt --cert {} -H 'Content-Type: application/{content_type}'",
            self.folder().display(),
            self.admin_certificate()
        )
    }
}

impl Namespace<'_> {
    /// The address of one of the namespace's core resources, such as `pods/NAME`.
    pub fn url(&self, path: &str) -> String {
        let namespace = &self.name;
        format!("https://{GATEWAY}:6443/api/v1/namespaces/{namespace}/{path}")
    }

    /// Asks once for an eviction, and returns the reply with its head.
    pub fn evict_once(&self, pod: &str, api_version: &str, query: &str) -> String {
        let eviction = object(api_version, "Eviction", pod).to_string();
        let url = self.url(&format!("pods/{pod}/eviction{query}"));
        let post = format!("{} -i -d @- '{url}'", self.lab.curl("json"));
        self.lab.pipe(&eviction, &post).succeeds()
    }
}
