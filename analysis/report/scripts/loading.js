// The study's index, and its data files, which load when they are first needed.
"use strict";

const study = {};
const loaded = new Map();
const arrivals = new Map();

const memreel = {
  start(index) {
    Object.assign(study, index);
    begin();
  },
  arrived: (file, content) => arrivals.set(file, content),
};

function load(file) {
  if (!loaded.has(file)) {
    loaded.set(file, new Promise((resolve, reject) => {
      const settle = () => {
        if (arrivals.has(file)) return resolve(arrivals.get(file));
        loaded.delete(file);
        reject(new Error("Part of this report did not load. It may have been rebuilt or moved."));
      };
      document.head.append(element("script", { src: `data/${file}.js`, onload: settle, onerror: settle }));
    }));
  }
  return loaded.get(file);
}

const pictureAt = (page, address) =>
  address[0] === "#" ? `data:image/webp;base64,${page.embedded[address.slice(1)]}` : address;
