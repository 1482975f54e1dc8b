// Package register takes the place of the list of all providers, whose cloud SDKs would take long to build.
package register

import _ "github.com/external-secrets/external-secrets/pkg/provider/kubernetes"
