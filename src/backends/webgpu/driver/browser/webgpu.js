// The page's WebGPU, as imports.hpp declares it.
//
// A browser gives its device only asynchronously. So it is asked for before main() starts, and again
// after a loss, and Device::open then needs no wait.

addToLibrary({
  $plaitGpu__deps: ['$plaitTasks', '$UTF8ToString', '$stringToNewUTF8', '$callUserCallback'],
  $plaitGpu__postset: `
    addRunDependency('webgpu');
    plaitGpu.request().then(() => removeRunDependency('webgpu'));`,
  $plaitGpu: {
    FEATURES: [
      'depth32float-stencil8', 'float32-blendable', 'float32-filterable', 'indirect-first-instance',
      'rg11b10ufloat-renderable', 'shader-f16', 'subgroups', 'texture-formats-tier1',
      'texture-formats-tier2',
    ],
    FILTERS: ['internal', 'out-of-memory', 'validation'],
    REQUEST: 1,  // The token of those that wait for request(). No handle or address is that.
    device: null,
    info: null,
    absence: '',
    generation: 0,
    requesting: false,
    watched: null,  // The GPUDevice whose error scopes are open.
    hasRun: false,  // Whether they have seen commands, and not only the making of objects.
    objects: [undefined, undefined],
    spare: [],

    request: async () => {
      plaitGpu.device = null;
      plaitGpu.requesting = true;
      try {
        await plaitGpu.open();
      } catch (error) {
        plaitGpu.absence = error.message;
      }
      plaitGpu.requesting = false;
      plaitTasks.wake(plaitGpu.REQUEST);
    },

    open: async () => {
      if (!globalThis.navigator?.gpu) {
        throw new Error(globalThis.isSecureContext === false ?
            'the browser offers WebGPU only to pages from https or localhost' :
            'this browser has no WebGPU');
      }
      const adapter = await navigator.gpu.requestAdapter({powerPreference: 'high-performance'});
      if (!adapter) throw new Error('the browser offers no WebGPU adapter');
      const requiredLimits = {};
      for (const name in adapter.limits) requiredLimits[name] = adapter.limits[name];
      const requiredFeatures = plaitGpu.FEATURES.filter((name) => adapter.features.has(name));
      const device = await adapter.requestDevice({requiredFeatures, requiredLimits});
      plaitGpu.device = device;
      plaitGpu.info = adapter.info ?? {};
      plaitGpu.generation++;
      device.lost.then(() => {
        plaitGpu.device = null;
        plaitGpu.requesting = true;
        setTimeout(plaitGpu.request, 100);  // An adapter may give only devices that are lost.
      });
    },

    add(object) {
      const handle = plaitGpu.spare.pop() ?? plaitGpu.objects.length;
      plaitGpu.objects[handle] = object;
      return handle;
    },

    // The WebGPU object of a handle. That of a device or a queue is in a record of its user's.
    native(handle) {
      const object = plaitGpu.objects[handle];
      return object.native ?? object;
    },

    parse: (text) => JSON.parse(UTF8ToString(text), (key, value) =>
        typeof value == 'string' && value[0] == '#' ? plaitGpu.native(+value.slice(1)) :
                                                      value ?? undefined),

    // Errors are caught from here until they are noted.
    watch(runs = false) {
      plaitGpu.hasRun ||= runs;
      if (plaitGpu.watched == plaitGpu.device) return;
      plaitGpu.watched = plaitGpu.device;
      for (const filter of plaitGpu.FILTERS) plaitGpu.watched?.pushErrorScope(filter);
    },

    // Calls `action` with the result of `promise`, after the actions that were given before.
    inOrder(user, promise, action) {
      {{{ runtimeKeepalivePush() }}}
      user.last = Promise.all([promise, user.last]).then(([result]) => {
        {{{ runtimeKeepalivePop() }}}
        callUserCallback(() => action(result));
      });
    },

    answer(user, promise, callback, data) {
      const failure = promise.then(() => null, (error) => error.message);
      plaitGpu.inOrder(user, failure, (message) => {
        if (user.released) return;
        {{{ makeDynCall('vpp', 'callback') }}}(data, message === null ? 0 : stringToNewUTF8(message));
      });
    },
  },

  plait_gpu_generation: () => plaitGpu.device ? plaitGpu.generation : 0,
  plait_gpu_request: () => plaitGpu.requesting ? plaitGpu.REQUEST : 0,
  plait_gpu_absence: () => stringToNewUTF8(plaitGpu.absence),
  plait_gpu_has_feature__sig: 'ip',
  plait_gpu_has_feature: (name) => plaitGpu.device?.features.has(UTF8ToString(name)),
  plait_gpu_limit__sig: 'dp',
  plait_gpu_limit: (name) => plaitGpu.device.limits[UTF8ToString(name)] ?? 0,
  plait_gpu_info__sig: 'pp',
  plait_gpu_info: (name) => stringToNewUTF8(String(plaitGpu.info[UTF8ToString(name)] ?? '')),

  plait_gpu_open__sig: 'ppp',
  plait_gpu_open: (lost, data) => {
    const native = plaitGpu.device;
    // `failure` is the first error of commands since the last verdict, and `flaw` that of making an
    // object. `cause` is the last flaw, which commands that use the object will fail for.
    const user = {native, last: null, failure: null, flaw: null, cause: null, released: false};
    native.lost.then((loss) => user.released || callUserCallback(() =>
        {{{ makeDynCall('vpp', 'lost') }}}(data, stringToNewUTF8(loss.message))));
    return plaitGpu.add(user);
  },
  plait_gpu_queue: (device) => {
    const user = plaitGpu.objects[device];
    return plaitGpu.add({native: user.native.queue, user});
  },
  plait_gpu_release: (handle) => {
    const object = plaitGpu.objects[handle];
    if (object.native) object.released = true;
    plaitGpu.objects[handle] = undefined;
    plaitGpu.spare.push(handle);
  },

  plait_gpu_call__sig: 'ppppp',
  plait_gpu_call: (handle, method, text, thrown) => {
    plaitGpu.watch();
    try {
      const name = UTF8ToString(method);
      const result = plaitGpu.native(handle)[name](...plaitGpu.parse(text));
      if (name == 'createBuffer') result.user = plaitGpu.objects[handle];
      return result ? plaitGpu.add(result) : 0;
    } catch (error) {
      {{{ makeSetValue('thrown', 0, 'stringToNewUTF8(error.message)', '*') }}};
    }
  },
  plait_gpu_compile__sig: 'pppp',
  plait_gpu_compile: (device, code, bytes) => {
    plaitGpu.watch();
    const text = new TextDecoder().decode(HEAPU8.slice(code, code + bytes));
    return plaitGpu.add(plaitGpu.native(device).createShaderModule({code: text}));
  },

  plait_gpu_map__sig: 'vpppp',
  plait_gpu_map: (handle, bytes, mapped, data) => {
    const buffer = plaitGpu.objects[handle];
    plaitGpu.answer(buffer.user, buffer.mapAsync(GPUMapMode.READ, 0, bytes), mapped, data);
  },
  plait_gpu_when_idle__sig: 'vppp',
  plait_gpu_when_idle: (queue, done, data) => {
    const {native, user} = plaitGpu.objects[queue];
    plaitGpu.answer(user, native.onSubmittedWorkDone(), done, data);
  },
  plait_gpu_note_calls__sig: 'vpipp',
  plait_gpu_note_calls: (device, code, action, bytes) => {
    const watched = plaitGpu.watched, user = plaitGpu.objects[device];
    if (!watched) return;
    const kind = plaitGpu.hasRun ? 'failure' : 'flaw';
    plaitGpu.watched = null;
    plaitGpu.hasRun = false;
    const what = UTF8ToString(action, bytes);
    const scopes = plaitGpu.FILTERS.map(() => watched.popErrorScope().catch(() => null));
    plaitGpu.inOrder(user, Promise.all(scopes), ([invalid, exhausted, internal]) => {
      const error = exhausted ?? internal ?? invalid;
      if (!error) return;
      user[kind] ??= {code: exhausted ? -1 : code, message: `WebGPU cannot ${what}: ${error.message}`};
    });
  },
  plait_gpu_judge__sig: 'vpipp',
  plait_gpu_judge: (device, ofCommands, judged, data) => {
    const user = plaitGpu.objects[device];
    plaitGpu.inOrder(user, null, () => {
      let error = user.flaw;
      user.flaw = null;
      if (ofCommands) {
        const cause = user.cause = error ?? user.cause;
        error = user.failure;
        user.failure = null;
        if (error && cause) error = {code: cause.code, message: `${cause.message}\n${error.message}`};
      }
      const message = error ? stringToNewUTF8(error.message) : 0;
      {{{ makeDynCall('vpip', 'judged') }}}(data, error?.code, message);
    });
  },

  plait_gpu_read_mapped__sig: 'vppp',
  plait_gpu_read_mapped: (handle, to, bytes) => {
    const buffer = plaitGpu.objects[handle];
    if (buffer.mapState == 'mapped') HEAPU8.set(new Uint8Array(buffer.getMappedRange(0, bytes)), to);
  },
  plait_gpu_write_buffer__sig: 'vppdpp',
  plait_gpu_write_buffer: (queue, buffer, offset, from, bytes) => {
    plaitGpu.watch(true);
    plaitGpu.native(queue).writeBuffer(
        plaitGpu.objects[buffer], offset, HEAPU8.subarray(from, from + bytes));
  },
  plait_gpu_write_texture__sig: 'vpppp',
  plait_gpu_write_texture: (queue, text, from, bytes) => {
    plaitGpu.watch(true);
    const [to, layout, size] = plaitGpu.parse(text);
    plaitGpu.native(queue).writeTexture(to, HEAPU8.subarray(from, from + bytes), layout, size);
  },

  plait_gpu_encoder: (device) => plaitGpu.add(plaitGpu.native(device).createCommandEncoder()),
  plait_gpu_begin_compute: (encoder) => plaitGpu.add(plaitGpu.objects[encoder].beginComputePass()),
  plait_gpu_finish: (encoder) => {
    plaitGpu.watch(true);
    return plaitGpu.add(plaitGpu.objects[encoder].finish());
  },
  plait_gpu_submit: (queue, commands) => {
    plaitGpu.watch(true);
    plaitGpu.native(queue).submit([plaitGpu.objects[commands]]);
  },
  plait_gpu_copy: (encoder, from, fromOffset, to, toOffset, bytes) => {
    const all = plaitGpu.objects;
    all[encoder].copyBufferToBuffer(all[from], fromOffset, all[to], toOffset, bytes);
  },
  plait_gpu_set_pipeline: (pass, pipeline) => {
    plaitGpu.objects[pass].setPipeline(plaitGpu.objects[pipeline]);
  },
  plait_gpu_set_group__sig: 'vpippp',
  plait_gpu_set_group: (pass, index, group, count, offsets) => {
    plaitGpu.objects[pass].setBindGroup(
        index, plaitGpu.objects[group], HEAPU32, {{{ getHeapOffset('offsets', 'u32') }}}, count);
  },
  plait_gpu_dispatch: (pass, x, y, z) => plaitGpu.objects[pass].dispatchWorkgroups(x, y, z),
  plait_gpu_dispatch_indirect: (pass, counts, offset) => {
    plaitGpu.objects[pass].dispatchWorkgroupsIndirect(plaitGpu.objects[counts], offset);
  },
  plait_gpu_set_vertices: (pass, slot, buffer, offset, bytes) => {
    plaitGpu.objects[pass].setVertexBuffer(slot, plaitGpu.objects[buffer], offset, bytes);
  },
  plait_gpu_set_indices: (pass, buffer, wide, offset, bytes) => {
    const format = wide ? 'uint32' : 'uint16';
    plaitGpu.objects[pass].setIndexBuffer(plaitGpu.objects[buffer], format, offset, bytes);
  },
  plait_gpu_draw: (pass, count, instances, first, firstInstance) => {
    plaitGpu.objects[pass].draw(count >>> 0, instances >>> 0, first >>> 0, firstInstance >>> 0);
  },
  plait_gpu_draw_indexed: (pass, count, instances, first, baseVertex, firstInstance) => {
    plaitGpu.objects[pass].drawIndexed(
        count >>> 0, instances >>> 0, first >>> 0, baseVertex, firstInstance >>> 0);
  },
  plait_gpu_draw_indirect: (handle, indexed, counts, offset, draws) => {
    const pass = plaitGpu.objects[handle], buffer = plaitGpu.objects[counts];
    for (let draw = 0; draw < draws; draw++) {
      indexed ? pass.drawIndexedIndirect(buffer, offset + 20 * draw) :
                pass.drawIndirect(buffer, offset + 16 * draw);
    }
  },
  plait_gpu_end: (pass) => plaitGpu.objects[pass].end(),

  plait_canvas_exists__sig: 'ip',
  plait_canvas_exists: (selector) => {
    try {
      return !!document.querySelector(UTF8ToString(selector));
    } catch (malformed) {
      return false;
    }
  },
  plait_canvas_open__sig: 'ppp',
  plait_canvas_open: (device, selector) => {
    const context = document.querySelector(UTF8ToString(selector)).getContext?.('webgpu');
    if (!context) return 0;
    plaitGpu.watch();
    context.configure(
        {device: plaitGpu.native(device), format: navigator.gpu.getPreferredCanvasFormat()});
    return plaitGpu.add({context, hasFrame: false});
  },
  plait_canvas_is_bgra: () => navigator.gpu.getPreferredCanvasFormat() == 'bgra8unorm',
  plait_canvas_width: (handle) => plaitGpu.objects[handle].context.canvas.width,
  plait_canvas_height: (handle) => plaitGpu.objects[handle].context.canvas.height,
  plait_canvas_image: (handle) => {
    const {context} = plaitGpu.objects[handle];
    if (context.canvas.width == 0 || context.canvas.height == 0) return 0;
    plaitGpu.watch();
    return plaitGpu.add(context.getCurrentTexture());
  },
  plait_canvas_begin_frame: (handle) => {
    const surface = plaitGpu.objects[handle];
    if (surface.hasFrame) return;
    surface.hasFrame = true;
    requestAnimationFrame(() => {
      surface.hasFrame = false;
      plaitTasks.wake(handle);
    });
  },
  plait_canvas_has_frame: (handle) => plaitGpu.objects[handle].hasFrame,
});

for (const name of Object.keys(LibraryManager.library)) {
  if (/^plait_(gpu|canvas)_/.test(name) && !name.includes('__')) {
    addToLibrary({[name + '__deps']: ['$plaitGpu']});
  }
}
