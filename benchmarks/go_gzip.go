// Compresses stdin as container tools do: with Go's own encoder ("go": Docker, BuildKit) or with pgzip (Podman, skopeo).
package main

import (
	"bufio"
	"compress/gzip"
	"io"
	"log"
	"os"

	"github.com/klauspost/pgzip"
)

func main() {
	out := bufio.NewWriter(os.Stdout)
	var encoder io.WriteCloser = gzip.NewWriter(out)
	if os.Args[1] == "pgzip" {
		encoder = pgzip.NewWriter(out)
	}
	_, err := io.Copy(encoder, os.Stdin)
	for _, err := range []error{err, encoder.Close(), out.Flush()} {
		if err != nil {
			log.Fatal(err)
		}
	}
}
