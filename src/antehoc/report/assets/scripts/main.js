const data = JSON.parse(document.getElementById("payload").textContent);
document.getElementById("view").textContent = `Right on ${(100 * data.metrics.accuracy).toFixed(1)}% of the images.`;
