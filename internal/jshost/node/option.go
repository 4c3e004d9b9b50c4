package node

import (
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/heapsample/heapsample/internal/atomicfile"
)

// This file makes the options by which NODE_OPTIONS brings in the agent. Neither may keep a Node
// from starting: not after the run has ended, nor as another user, nor under the permission model.

//go:embed preload.cjs
var preload []byte

// permissionFlag finds what may turn on Node's permission model.
var permissionFlag = regexp.MustCompile(`--(experimental-)?permission\b`)

// requireOption writes the preload script beside a run's folder, and returns its path and the
// option that names it. Every user may read the script, and it outlasts the run.
func requireOption(run string) (path, option string, err error) {
	folder := filepath.Join(filepath.Dir(run), fmt.Sprint("heapsample-preload-", os.Getuid()))
	_ = os.Mkdir(folder, 0o755) // it is usually there already
	if !isOwnFolder(folder) {
		if folder, err = os.MkdirTemp(filepath.Dir(run), "heapsample-preload-"); err != nil {
			return "", "", err
		}
	}
	sum := sha256.Sum256(preload)
	name := fmt.Sprintf("%x.cjs", sum[:4])
	path = filepath.Join(folder, name)
	err = atomicfile.Write(path, func(w io.Writer) error {
		_, err := w.Write(preload)
		return err
	})
	// NODE_OPTIONS has quotes and backslashes, and no other escape.
	quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(run + "/../" + filepath.Base(folder) + "/" + name)
	return path, `--require "` + quoted + `"`, errors.Join(err, os.Chmod(folder, 0o755), os.Chmod(path, 0o644))
}

// importer is the preload script for a Node that may be forbidden to read one. It grants nothing.
const importer = `import { createRequire } from 'node:module';
const [agent, advice] = %s, require = createRequire(agent);
try {
  require(agent);
  delete require.cache[require.resolve(agent)];
} catch (error) {
  const cause = error.code === 'ERR_ACCESS_DENIED' ? advice : error;
  if (error.code !== 'MODULE_NOT_FOUND') console.error('heapsample: warning: process ' + process.pid + ' runs unprofiled: ' + cause);
}`

// importOption returns the option for a command that has the permissionFlag. It is not for every
// command, since it makes Node start even a CommonJS script through its loader of ES modules.
func importOption(run string) string {
	folders := filepath.Join(filepath.Dir(run), "heapsample-*")
	texts, _ := json.Marshal([]string{filepath.Join(run, agentFile), "give Node --allow-fs-read='" + folders + "'"}) // any string has a JSON form
	return "--import=data:text/javascript," + url.PathEscape(fmt.Sprintf(importer, texts))
}
