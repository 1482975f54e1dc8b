// Package orphan ends a plugin whose engine was killed before it could stop its plugins.
package orphan

import (
	"os"
	"time"
)

// Exit ends the process once its parent is gone. It lingers first, because the lost connection
// cancels every request, and that is what kills the programs started for them.
func Exit() {
	for engine := os.Getppid(); os.Getppid() == engine; {
		time.Sleep(time.Second)
	}
	time.Sleep(time.Second)
	os.Exit(1)
}
