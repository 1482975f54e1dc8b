// The real Kubernetes provider. Its own main embeds generated files that its Go module lacks, and that TypeScript programs do not need.
package main

import (
	"os"
	"time"

	"github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider"
)

func main() {
	go func() { // exit when the engine is killed
		for engine := os.Getppid(); os.Getppid() == engine; {
			time.Sleep(time.Second)
		}
		os.Exit(1)
	}()
	provider.Serve("kubernetes", "4.24.1", []byte("{}"), []byte("{}"))
}
