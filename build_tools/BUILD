exports_files(["packaging/metadata.py"])
