"""Run by QGIS's own Python: opens a result folder and prints what QGIS made of it, as JSON."""

import json
import sys

from qgis.core import (
    QgsApplication,
    QgsExpression,
    QgsExpressionContext,
    QgsExpressionContextUtils,
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.gui import QgsAttributeForm, QgsAttributeTableModel, QgsDualView, QgsGui, QgsMapCanvas
from qgis.PyQt.QtCore import QSize
from qgis.PyQt.QtGui import QTextDocument
from qgis.PyQt.QtWidgets import QLabel


def described(layer):
    renderer = layer.renderer()
    found = {"valid": layer.isValid(), "renderer": renderer.type(), "crs": layer.crs().authid()}
    if renderer.type() == "paletted":
        found["classes"] = [[entry.value, entry.label, entry.color.name()] for entry in renderer.classes()]
    if renderer.type() == "categorizedSymbol":
        found["classes"] = [
            [entry.value(), entry.label(), entry.symbol().color().name()] for entry in renderer.categories()
        ]
    if isinstance(layer, QgsVectorLayer) and "decision" in layer.fields().names():
        widget = layer.editorWidgetSetup(layer.fields().indexOf("decision"))
        found["decision"] = [
            widget.type(),
            [name for choice in widget.config().get("map", []) for name in choice],
        ]
    return found


def evidence(layer, picture):
    """Every parcel's map tip, the order of the table, and the form of its first row, which is saved as a picture."""
    context, tips = QgsExpressionContext(QgsExpressionContextUtils.globalProjectLayerScopes(layer)), {}
    for feature in layer.getFeatures():
        context.setFeature(feature)
        html, document = QgsExpression.replaceExpressionText(layer.mapTipTemplate(), context), QTextDocument()
        document.setHtml(html)
        tips[feature["parcel_id"]] = {"html": html, "text": document.toPlainText().replace("\n", " ")}
    feature["profile"] = "from a run with other dates"
    context.setFeature(feature)
    stale = QgsExpression.replaceExpressionText(layer.mapTipTemplate(), context)
    canvas, table = QgsMapCanvas(), QgsDualView()
    table.init(layer, canvas)
    table.setAttributeTableConfig(layer.attributeTableConfig())
    rows = table.tableView().model()
    order = [
        layer.getFeature(rows.index(row, 0).data(QgsAttributeTableModel.FeatureIdRole))
        for row in range(rows.rowCount())
    ]
    form = QgsAttributeForm(layer, order[0])
    form.resize(520, 640)
    form.show()
    application.processEvents()
    form.grab().save(picture)
    config, labels = layer.editFormConfig(), [label for label in form.findChildren(QLabel) if "<img" in label.text()]
    return {
        "tips": tips,
        "stale": stale,
        "order": [feature["parcel_id"] for feature in order],
        "form": [label.text() for label in labels],
        "fits": all(label.sizeHint().width() < form.width() for label in labels),
        "editable": [name for at, name in enumerate(layer.fields().names()) if not config.readOnly(at)],
    }


def decide(folder):
    layer = QgsVectorLayer(f"{folder}/review.gpkg|layername=parcels")
    layer.startEditing()
    layer.changeAttributeValue(1, layer.fields().indexOf("decision"), "remove")
    layer.commitChanges()


def look(folder):
    files = {name: described(QgsRasterLayer(f"{folder}/{name}.tif")) for name in ("landcover", "confidence")}
    for name in ("training", "review"):
        for layer in ("samples", "parcels"):
            files[f"{name} {layer}"] = described(QgsVectorLayer(f"{folder}/{name}.gpkg|layername={layer}"))
    project = QgsProject.instance()
    project.read(f"{folder}/project.qgs")
    settings = QgsMapSettings()
    settings.setLayers(project.layerTreeRoot().checkedLayers())
    settings.setDestinationCrs(project.crs())
    settings.setExtent(settings.fullExtent())
    settings.setOutputSize(QSize(768, 768))
    job = QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    job.renderedImage().save(f"{folder}/qgis.png")
    layers = {layer.name(): described(layer) for layer in project.mapLayers().values()}
    crs = project.crs().authid()
    shown = {
        "project": evidence(project.mapLayersByName("Parcels to review")[0], f"{folder}/project.png"),
        "file": evidence(QgsVectorLayer(f"{folder}/review.gpkg|layername=parcels"), f"{folder}/file.png"),
    }
    project.clear()
    return {"files": files, "project": layers, "crs": crs, "evidence": shown}


application = QgsApplication([], True)
application.initQgis()
QgsGui.editorWidgetRegistry().initEditors()
print(json.dumps(look(sys.argv[1])), flush=True)
decide(sys.argv[1])
application.exitQgis()
