'use strict';
// NODE_OPTIONS names this file. It is written so that a Node that is too old for the agent can
// still read it, and then runs the app as it is.

const agent = `${__dirname}/agent.cjs`;
try {
  if (parseInt(process.versions.node, 10) >= 20) {
    require(agent);
    delete require.cache[require.resolve(agent)];
  } else {
    require('fs').writeFileSync(`${__dirname}/too-old`, process.version);
  }
} catch (error) {
  process.emitWarning(`heapsample could not start in this process: ${error}`);
}
delete require.cache[__filename];
