// Writes the state folder of a BuildKit builder with so many cache records, in chains of five with one file each.
// A real builder would take hours to make them.
//
//	make_builder FOLDER RECORDS
package main

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	bolt "go.etcd.io/bbolt"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// put stores pairs of keys and values in the bucket at a path.
func put(tx *bolt.Tx, path []string, pairs ...string) {
	bucket := must(tx.CreateBucketIfNotExists([]byte(path[0])))
	for _, name := range path[1:] {
		bucket = must(bucket.CreateBucketIfNotExists([]byte(name)))
	}
	for i := 0; i < len(pairs); i += 2 {
		check(bucket.Put([]byte(pairs[i]), []byte(pairs[i+1])))
	}
}

func field(value any) string { return fmt.Sprintf(`{"value":%#v}`, value) }

func main() {
	worker := filepath.Join(os.Args[1], "runc-overlayfs")
	check(os.MkdirAll(worker+"/snapshots", 0o700))
	begin := func(name string) *bolt.Tx { return must(must(bolt.Open(worker+name, 0o600, nil)).Begin(true)) }
	records, store, snapshots := begin("/metadata_v2.db"), begin("/containerdmeta.db"), begin("/snapshots/metadata.db")
	parent := ""
	for n := 0; n < must(strconv.Atoi(os.Args[2])); n++ {
		id := fmt.Sprintf("%025d", n)
		name := fmt.Sprintf("buildkit/%d/%s", n, id)
		if n%5 == 0 {
			parent = ""
		}
		made := time.Now().Add(-time.Hour - time.Duration(n)*time.Second).UnixNano()
		put(records, []string{"_main", id}, "cache.parent", field(parent), "cache.snapshot", field(id),
			"cache.description", field("mount / from exec /bin/sh -c make step-"+id), "cache.committed", field(true),
			"cache.createdAt", field(made), "cache.lastUsedAt", field(made), "cache.usageCount", field(1),
			"cache.recordType", field("regular"), "cache.cachePolicy", field(1), "snapshot.size", field(8192))
		put(store, []string{"v1", "buildkit", "leases", id, "labels"}, "containerd.io/gc.flat", "2026-01-01T00:00:00Z")
		put(store, []string{"v1", "buildkit", "leases", id, "snapshots", "overlayfs"}, id, "")
		put(store, []string{"v1", "buildkit", "snapshots", "overlayfs", id}, "name", name, "parent", parent)
		put(snapshots, []string{"v1", "snapshots", name}, "id", string(binary.AppendUvarint(nil, uint64(n))), "kind", "\x03")
		folder := fmt.Sprintf("%s/snapshots/snapshots/%d/fs", worker, n)
		check(os.MkdirAll(folder, 0o755))
		check(os.WriteFile(folder+"/made", []byte(id), 0o644))
		parent = id
	}
	for _, tx := range []*bolt.Tx{records, store, snapshots} {
		check(tx.Commit())
	}
}
