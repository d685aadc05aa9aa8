package system

denied if {
	input.request.object.spec.strategy.type == "Recreate"
	object.get(input.request.object.spec, "replicas", 1) == 1
}

verdict := {"allowed": false, "status": {"code": 403, "message": "one replica with Recreate"}} if denied

else := {"allowed": true}

main := {
	"apiVersion": "admission.k8s.io/v1",
	"kind": "AdmissionReview",
	"response": object.union({"uid": input.request.uid}, verdict),
}
