"""From a label sheet, class folders or an annotation export to a list of entries."""
