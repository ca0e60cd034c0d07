package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
)

// consumersOnDisk returns the names of the consumers that have a folder in the stream's.
func (f *folder) consumersOnDisk() (names []string, err error) {
	entries, err := os.ReadDir(f.consumerDir(""))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, nil
}

func (f *folder) consumerDir(name string) string { return filepath.Join(f.dir, "obs", name) }

// disableDamagedConsumers removes the settings of each consumer that fail their checksum. The server does
// not check that, and shuts a whole stream down for a consumer whose settings it does not understand.
func (s *Store) disableDamagedConsumers() error {
	for _, f := range []*folder{s.Log.files, s.Views.files} {
		names, err := f.consumersOnDisk()
		for _, name := range names {
			sound, unread := soundMeta(f.consumerDir(name), f.stream+"/"+name)
			if err = errors.Join(err, unread); unread == nil && !sound {
				err = errors.Join(err, os.RemoveAll(filepath.Join(f.consumerDir(name), server.JetStreamMetaFile)))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// dropUnloadedConsumers reports and removes the consumers that the server could not load, so that their names can be used again.
func (s *Store) dropUnloadedConsumers(ctx context.Context) error {
	for f, stream := range map[*folder]jetstream.Stream{s.Log.files: s.Log.stream, s.Views.files: s.Views.stream} {
		names, err := f.consumersOnDisk()
		for _, name := range names {
			if _, missing := stream.Consumer(ctx, name); !errors.Is(missing, jetstream.ErrConsumerNotFound) {
				continue
			}
			// A consumer that has no position yet was being made when the daemon was killed.
			if stampOf(filepath.Join(f.consumerDir(name), "o.dat")).info != nil {
				err = errors.Join(err, s.Report.Add("the files of the consumer %q of %s were damaged, so it must be made again", name, f.stream))
			}
			err = errors.Join(err, os.RemoveAll(f.consumerDir(name)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// durables returns the settings of the views' durable consumers.
func (v *Views) durables(ctx context.Context) (list []jetstream.ConsumerConfig) {
	for info := range v.stream.ListConsumers(ctx).Info() {
		if info.Config.Durable != "" {
			list = append(list, info.Config)
		}
	}
	return list
}
