// A study is published with its photos. Drawing one afresh drops its location and other metadata.
const LONGEST_SIDE = 2048; // pixels

export async function encodePhoto(file) {
  if (!file) return null;
  const picture = await createImageBitmap(file).catch(() => {
    throw new RangeError(`${file.name} cannot be read as a picture. Choose a JPEG or PNG.`);
  });
  const scale = Math.min(1, LONGEST_SIDE / Math.max(picture.width, picture.height));
  const canvas = document.createElement("canvas");
  canvas.width = Math.ceil(picture.width * scale);
  canvas.height = Math.ceil(picture.height * scale);
  canvas.getContext("2d").drawImage(picture, 0, 0, canvas.width, canvas.height);
  return canvas.toDataURL("image/jpeg", 0.9).split(",")[1];
}
