apiVersion: v2
name: keelhold
description: An admission webhook that keeps controllers running through upgrades
type: application
version: 0.3.0
appVersion: "0.3.0"
kubeVersion: ">=1.30.0-0"
keywords: [admission, webhook, operator, upgrade]
