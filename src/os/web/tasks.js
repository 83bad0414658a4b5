// The page's side of tasks.cpp: the event loop, and stacks that can be suspended.
//
// Emscripten's -sJSPI needs two things more. It must start in a browser without JSPI, where nothing
// is then suspended. And JSPI switches only the engine's stack, so each call that may be suspended
// needs its own piece of memory for the part of the stack that C keeps there.

addToLibrary({
  $plaitTasks__deps: [
    '$Asyncify', '$callUserCallback', '$handleException', '$maybeExit', '$stackSave',
    '$stackRestore', 'malloc', 'free',
#if STACK_OVERFLOW_CHECK >= 2
    '$setStackLimits',
#endif
  ],
  $plaitTasks__postset: 'plaitTasks.install();',
  $plaitTasks: {
    STACK_BYTES: {{{ Math.max(STACK_SIZE, 1 << 20) }}},
    MOST_SPARE_STACKS: 4,
    CANARY: 0x504c4954,
    hasJspi: false,
    current: null,  // The task that is running, or null for a plain call from JavaScript.
    idlePointer: 0,  // The stack pointer while no task is running.
    serials: 1,
    spareStacks: [],
    sleepers: null,  // For each token, the set of functions that wake its sleepers.
    turns: [],
    channel: null,

    install() {
      plaitTasks.sleepers = new Map();
      plaitTasks.hasJspi = 'Suspending' in WebAssembly;
      if (!plaitTasks.hasJspi) {
        Asyncify.instrumentWasmImports = () => {};
        Asyncify.makeAsyncFunction = (exported) => exported;
        return;
      }
      const instrument = Asyncify.instrumentWasmImports;
      Asyncify.instrumentWasmImports = (imports) => {
        for (const [name, imported] of Object.entries(imports)) {
          if (imported.isAsync || name.startsWith('__asyncjs__')) {
            imports[name] = plaitTasks.suspending(imported);
          }
        }
        return instrument(imports);
      };
      Asyncify.makeAsyncFunction = (exported) => {
        const promising = WebAssembly.promising(exported);
        return (...args) => plaitTasks.start(promising, args);
      };
    },

    // Calls `action` in a turn of the event loop of its own. Unlike a timer, that is not delayed.
    later(action) {
      if (!plaitTasks.channel) {
        plaitTasks.channel = new MessageChannel();
        plaitTasks.channel.port1.onmessage = () => {
          {{{ runtimeKeepalivePop() }}}
          plaitTasks.turns.shift()();
        };
      }
      {{{ runtimeKeepalivePush() }}}
      plaitTasks.turns.push(action);
      plaitTasks.channel.port2.postMessage(0);
    },

    switchTo(task, pointer) {
      plaitTasks.current = task;
#if STACK_OVERFLOW_CHECK >= 2
      task ? ___set_stack_limits(task.stack + plaitTasks.STACK_BYTES, task.stack) : setStackLimits();
#endif
      stackRestore(pointer);
    },

    checkStack(task) {
      if ({{{ makeGetValue('task.stack', 0, 'u32') }}} != plaitTasks.CANARY) {
        abort('a task has overflowed its stack; link with a larger -sSTACK_SIZE');
      }
    },

    start(promising, args) {
      const stack = plaitTasks.spareStacks.pop() ?? _malloc(plaitTasks.STACK_BYTES);
      if (!stack) abort('there is no memory for the stack of a task');
      {{{ makeSetValue('stack', 0, 'plaitTasks.CANARY', 'u32') }}};
      const task = {stack, serial: ++plaitTasks.serials};
      const outer = plaitTasks.current, pointer = stackSave();
      if (!outer) plaitTasks.idlePointer = pointer;
      const top = stack + plaitTasks.STACK_BYTES;
      plaitTasks.switchTo(task, top - top % 16);
      const result = promising(...args);
      plaitTasks.switchTo(outer, pointer);
      // A stack that an exception has left is kept, since emscripten_set_main_loop leaves main() so.
      return result.finally(() => {
        if (plaitTasks.current == task) plaitTasks.switchTo(null, plaitTasks.idlePointer);
      }).then((value) => {
        plaitTasks.checkStack(task);
        const spare = plaitTasks.spareStacks;
        spare.length < plaitTasks.MOST_SPARE_STACKS ? spare.push(stack) : _free(stack);
        return value;
      });
    },

    // A task goes on in a turn of its own, so no other code runs between the switch and it.
    suspending(imported) {
      const wrapped = async (...args) => {
        const task = plaitTasks.current, pointer = stackSave();
        if (!task) return imported(...args);
        plaitTasks.checkStack(task);
        {{{ runtimeKeepalivePush() }}}
        try {
          const result = imported(...args);
          plaitTasks.switchTo(null, plaitTasks.idlePointer);
          return await result;
        } finally {
          await new Promise(plaitTasks.later);
          {{{ runtimeKeepalivePop() }}}
          plaitTasks.switchTo(task, pointer);
        }
      };
      wrapped.isAsync = true;
      return wrapped;
    },

    wake(token) {
      plaitTasks.sleepers.get(token)?.forEach((wake) => wake());
    },
  },

  plait_page_has_jspi__deps: ['$plaitTasks'],
  plait_page_has_jspi: () => plaitTasks.hasJspi,

  plait_page_task_serial__deps: ['$plaitTasks'],
  plait_page_task_serial: () => plaitTasks.current?.serial ?? 0,

  plait_page_post__deps: ['$plaitTasks', '$wasmTable'],
  plait_page_post__sig: 'vpp',
  plait_page_post: (run, task) => plaitTasks.later(() => {
    const body = wasmTable.get(run);
    if (!plaitTasks.hasJspi) return callUserCallback(() => body(task));
    if (!ABORT) Asyncify.makeAsyncFunction(body)(task).then(maybeExit).catch(handleException);
  }),

  plait_page_suspend__deps: ['$plaitTasks'],
  plait_page_suspend__sig: 'vpd',
  plait_page_suspend__async: true,
  plait_page_suspend: (token, milliseconds) => new Promise((resolve) => {
    const all = plaitTasks.sleepers;
    const wake = () => {
      clearTimeout(timer);
      all.get(token).delete(wake);
      if (all.get(token).size == 0) all.delete(token);
      resolve();
    };
    // A longer time would wrap, and every sleeper copes with waking early.
    const timer = milliseconds < 0 ? 0 : setTimeout(wake, Math.min(milliseconds, 2 ** 31 - 1));
    all.set(token, (all.get(token) ?? new Set()).add(wake));
  }),

  plait_page_wake__deps: ['$plaitTasks'],
  plait_page_wake__sig: 'vp',
  plait_page_wake: (token) => plaitTasks.wake(token),
});
