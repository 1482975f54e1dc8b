const { PolicyPack } = require("@pulumi/policy");

function validateResource({ props }, report) {
  if (props.metadata?.namespace === "kube-system") report("It is in kube-system.");
}

new PolicyPack("plain", {
  policies: [{ name: "not-in-kube-system", description: "Nothing is put in kube-system.", validateResource }],
});
